"""Restricts a reply to a JSON Schema, token by token, with llguidance."""

import json
from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import torch
from llguidance import LLMatcher, LLTokenizer
from llguidance.hf import from_tokenizer
from transformers import PreTrainedTokenizerBase


class Grammar:
    """Follows one reply. If the schema turns out too complex on the way, the rest is unconstrained."""

    def __init__(self, matcher: LLMatcher) -> None:
        self._matcher = matcher

    def mask(self, logprobs: torch.Tensor) -> torch.Tensor:
        """A copy in which the tokens that cannot come next have no chance."""
        bits = np.frombuffer(self._matcher.compute_bitmask(), np.uint8)
        if self._matcher.is_error():
            return logprobs
        # A model's output is often padded beyond its tokenizer. So is the mask, with zeros.
        forbidden = np.unpackbits(bits, count=len(logprobs), bitorder="little") == 0
        return logprobs.masked_fill(torch.from_numpy(forbidden).to(logprobs.device), -torch.inf)

    def take(self, token: int) -> None:
        self._matcher.consume_token(token)

    def forced(self) -> list[int]:
        """The next tokens, as far as there is no choice."""
        return self._matcher.compute_ff_tokens()


class GrammarCompiler:
    """Keeps the compiled grammars of one tokenizer."""

    def __init__(self, tokenizer: PreTrainedTokenizerBase, ends: Iterable[int]) -> None:
        self._tokenizer, self._ends = tokenizer, sorted(ends)
        self._compiled = lru_cache(maxsize=64)(self._compile)

    def start(self, schema: Mapping[str, Any]) -> Grammar | None:
        """None if the schema, or this tokenizer, is beyond the library."""
        matcher = self._compiled(json.dumps(dict(schema)))
        return Grammar(matcher.deep_copy()) if matcher else None

    @cached_property
    def _vocabulary(self) -> LLTokenizer | None:
        try:
            return from_tokenizer(self._tokenizer, eos_token=self._ends)  # type: ignore[arg-type]
        except ValueError:
            return None

    def _compile(self, schema: str) -> LLMatcher | None:
        if not self._vocabulary:
            return None
        try:
            # Keywords that it cannot enforce, such as uniqueItems, are left to the caller's validation.
            grammar = LLMatcher.grammar_from_json_schema(
                schema, overrides={"whitespace_flexible": False, "lenient": True, "coerce_one_of": True}
            )
        except ValueError:
            return None
        matcher = LLMatcher(self._vocabulary, grammar, log_level=0)
        return None if matcher.is_error() else matcher
