"""One reply in the making: which token comes next, and when it is finished."""

import bisect
import random
import re
import sys
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import torch
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from handraise.errors import QuestionError, TooLongError
from handraise.models.base import Message, Reply, Request
from handraise.models.local.chat import closing_ids, end_of_turn, open_thought, prompt_ids, reply_ids
from handraise.models.local.grammar import GrammarCompiler
from handraise.models.local.lookup import Lookup
from handraise.models.local.thought import Thought
from handraise.models.local.tool_calls import ParsedReply, read_by_template, read_json_calls
from handraise.models.local.tools import may_call_several, offered, reply_schema
from handraise.models.thinking import visible_text


class TokenTable:
    """What the generations of one model share."""

    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> None:
        self.tokenizer = tokenizer
        config = model.config.get_text_config(decoder=True)
        self.context: int = getattr(config, "max_position_embeddings", None) or sys.maxsize
        ends = model.generation_config.eos_token_id
        ends = [end_of_turn(tokenizer), tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])]
        self.ends: set[int] = {end for end in ends if end is not None}
        self.grammars = GrammarCompiler(tokenizer, self.ends)
        special = (token.content for token in tokenizer.added_tokens_decoder.values() if token.special)
        self.special = re.compile("|".join(map(re.escape, special)) or "(?!)")
        self.spell = lru_cache(maxsize=16384)(self._spell)

    def text(self, tokens: list[int]) -> str:
        """With its special tokens, some of which mark a thought."""
        return str(self.tokenizer.decode(tokens, clean_up_tokenization_spaces=False))

    def _spell(self, reply: str) -> list[int]:
        """An allowed reply's tokens. The end of the turn tells it from a longer one that it begins."""
        return reply_ids(self.tokenizer, [Message(role="user", content="Hello")], reply)


class NextToken(NamedTuple):
    logits: torch.Tensor
    """A row for the next token, and one for the token after each guess."""
    guesses: Sequence[int] = ()


class Generation:
    def __init__(self, request: Request, vocabulary: TokenTable) -> None:
        self._tools = offered(request)
        self.tokens = prompt_ids(vocabulary.tokenizer, request.messages, self._tools)
        """The prompt, then the reply so far."""
        if request.score:  # one pass, as in training, and so no thought
            self.tokens += closing_ids(vocabulary.tokenizer, self.tokens)
        self.prompt_length = len(self.tokens)
        self.reply: Reply | None = None
        self._request, self._vocabulary = request, vocabulary
        self._lookup = Lookup(self.tokens)
        self._logprobs: list[float] = []
        self._signals: dict[str, float] = {}
        # The prompt is in the seed so that two questions with one seed do not share their luck.
        self._random = random.Random(f"{request.seed} {self.tokens}")
        self._options = {text: vocabulary.spell(text) for text in request.allowed}
        """The allowed replies that are still possible, each with the tokens that it has left."""
        schema = None if request.allowed else reply_schema(request)
        self._grammar = None if schema is None else vocabulary.grammars.start(schema)
        self._thought = Thought(open_thought(vocabulary.tokenizer, self.tokens), vocabulary.text)
        self._probabilities = {text: 1 / len(self._options) for text in self._options}

        self._longest_option = max(map(len, self._options.values()), default=0)
        self._limit = self._longest_option or request.max_tokens
        if self.prompt_length + (self._longest_option or 1) > vocabulary.context:
            raise TooLongError(
                f"the prompt has {self.prompt_length} tokens, which leaves no room for a reply "
                f"in the model's context of {vocabulary.context}"
            )
        self.max_length = self._length_after(self.prompt_length)
        """The most tokens that it can come to. It grows if the model opens a thought by itself."""
        if self._thought.is_under_way:
            self._make_room_to_think()
        if self._options:
            if len(self._options) == 1 or not self._thought.is_under_way:
                self._follow_options()
        elif request.score:
            raise QuestionError("a score needs allowed replies")
        elif request.max_tokens < 1:
            self._finish_text(cut_off=True)

    def guess(self, most: int) -> list[int]:
        """Likely next tokens, which a runner may read along with the known ones."""
        count = min(most, self.max_length - len(self.tokens) - 1)
        if count <= 0 or self._options:
            return []
        forced = self._grammar.forced() if self._grammar and not self._thought.is_under_way else []
        return forced[:count] or self._lookup.guess(count)

    def extend(self, forecast: NextToken) -> None:
        """Take tokens for as long as they are the guessed ones, and one more.

        Each is drawn just as it would be with no guess, so guesses change the speed and never the reply.
        """
        for logits, guess in zip(forecast.logits, [*forecast.guesses, None], strict=True):
            self.choose(logits)
            if self.reply or self.tokens[-1] != guess:
                return

    def choose(self, logits: torch.Tensor) -> None:
        """Take the next token. Sets `reply` when there is nothing more to choose."""
        logprobs = logits.float().log_softmax(-1)
        if logprobs[0].isnan():
            raise QuestionError("the model's output is not a number")
        if not self._request.score and self._think(logprobs):
            return
        if self._options:
            self._choose_option(logprobs)
            return
        token = self._draw(self._grammar.mask(logprobs) if self._grammar else logprobs)
        if self._grammar:
            self._grammar.take(token)
        self._write(token, logprobs)

    def _think(self, logprobs: torch.Tensor) -> bool:
        """Take the next token if it belongs to a thought. The reply's own limit starts where that ends."""
        was_thinking = self._thought.is_under_way
        token = self._thought.next_token(self.tokens[self.prompt_length :], logprobs, self._draw)
        if token is not None:
            self._make_room_to_think()
            self._write(token, logprobs)
        elif was_thinking:
            self.max_length = min(self.max_length, self._length_after(len(self.tokens)))
            if self._options:
                self._logprobs.clear()
        return token is not None

    def _make_room_to_think(self) -> None:
        self.max_length = self._length_after(self.prompt_length + self._request.reasoning_tokens)

    def _length_after(self, start: int) -> int:
        return min(start + self._limit, self._vocabulary.context)

    def _write(self, token: int, logprobs: torch.Tensor) -> None:
        self.tokens.append(token)
        if token in self._vocabulary.ends:
            self._finish_text(cut_off=False)
            return
        self._logprobs.append(float(logprobs[token]))
        if len(self.tokens) + self._longest_option >= self.max_length:
            self._finish_text(cut_off=True)

    def _draw(self, logprobs: torch.Tensor) -> int:
        if self._request.temperature <= 0 or self._request.score:
            return int(logprobs.numpy().argmax())
        cumulative = (
            ((logprobs - logprobs.max()) / self._request.temperature).exp().cumsum(0, dtype=torch.float64)
        )
        return int(torch.searchsorted(cumulative, cumulative[-1] * self._random.random(), right=True))

    def _choose_option(self, logprobs: torch.Tensor) -> None:
        branches = sorted({rest[0] for rest in self._options.values()})
        self._signals.setdefault("allowed_mass", float(logprobs[branches].exp().sum()))
        logprobs = logprobs[branches].log_softmax(-1)
        chosen = self._draw(logprobs)
        if self._request.score and len(branches) < len(self._options):
            raise QuestionError("replies that are scored must start with distinct tokens")
        # The replies down a branch that is not taken share its probability evenly.
        shares = dict(zip(branches, logprobs.double().softmax(-1).tolist(), strict=True))
        reached = sum(self._probabilities[text] for text in self._options)
        sharing = Counter(rest[0] for rest in self._options.values())
        for text, (token, *_) in self._options.items():
            self._probabilities[text] = reached * shares[token] / sharing[token]
        self._take(branches[chosen], float(logprobs[chosen]))
        self._follow_options()

    def _take(self, token: int, logprob: float) -> None:
        self.tokens.append(token)
        self._logprobs.append(logprob)
        self._options = {text: rest[1:] for text, rest in self._options.items() if rest[0] == token}

    def _follow_options(self) -> None:
        """Take every token that is the only one allowed: it needs no forward pass."""
        while all(self._options.values()):
            branches = {rest[0] for rest in self._options.values()}
            if len(branches) > 1:
                return
            self._take(branches.pop(), 0.0)
        # The choice to end counts towards the last token, so that the sum is the reply's log-probability.
        *logprobs, end = self._logprobs
        if logprobs:
            logprobs[-1] += end
        self._finish(ParsedReply(next(iter(self._options))), logprobs, cut_off=False)

    def _finish_text(self, *, cut_off: bool) -> None:
        decode = self._vocabulary.text
        said = self.tokens[self.prompt_length :][: len(self._logprobs)]
        whole = self._thought.opening + decode(said)
        text = visible_text(whole)
        hidden = 0
        if text != whole:  # keep the log-probabilities of the shortest tail that holds the text
            hidden = bisect.bisect(range(len(said)), False, key=lambda n: text not in decode(said[n + 1 :]))
            hidden = hidden if text else len(said)
        self._finish(self._read(text), self._logprobs[hidden:], cut_off=cut_off)

    def _read(self, text: str) -> ParsedReply:
        said = ParsedReply(text)
        if self._tools:
            said = read_by_template(self._vocabulary.tokenizer, text, self._tools) or read_json_calls(text)
        calls = said.calls if may_call_several(self._request) else said.calls[:1]
        return ParsedReply(self._vocabulary.special.sub("", said.text), calls)

    def _finish(self, said: ParsedReply, logprobs: list[float], *, cut_off: bool) -> None:
        self.reply = Reply(
            text=said.text,
            prompt_tokens=self.prompt_length,
            completion_tokens=1 if self._request.score else len(self.tokens) - self.prompt_length,
            cut_off=cut_off,
            logprobs=tuple(logprobs),
            probabilities=self._probabilities if said.text in self._probabilities else None,
            signals=self._signals,
            tool_calls=tuple(said.calls),
        )
