"""Runs any model, one sequence to a pass, on the cache that the model makes for itself."""

import copy

import torch
from transformers import Cache, PreTrainedModel

from handraise.models.local.generation import Generation, NextToken

MAX_SEQUENCES = 8
MAX_TOKENS = 16384


class PlainRunner:
    """For sliding windows and recurrent state, which cannot be cut back to a prefix."""

    batched = False

    @torch.inference_mode()
    def __init__(self, model: PreTrainedModel) -> None:
        """Raises if the model keeps no cache that it can go on from."""
        self._model = model
        self._forward([0], self._forward([0], None)[0])
        self._states: dict[Generation, tuple[Cache | None, int]] = {}  # a cache and the tokens in it
        self._last_prompt: tuple[list[int], Cache, torch.Tensor] | None = None

    def admit(self, generation: Generation) -> bool:
        tokens = sum(each.max_length for each in (*self._states, generation))
        if self._states and (len(self._states) >= MAX_SEQUENCES or tokens > MAX_TOKENS):
            return False
        self._states[generation] = None, 0
        return True

    def release(self, generation: Generation) -> None:
        del self._states[generation]

    def advance(self, generations: list[Generation]) -> dict[Generation, NextToken]:
        (generation,) = generations
        cache, done = self._states[generation]
        if cache is None:
            cache, logits = self._read_prompt(generation.tokens)
        else:
            for token in generation.tokens[done:]:  # singly, as some recurrent layers assume
                cache, logits = self._forward([token], cache)
        self._states[generation] = cache, len(generation.tokens)
        return {generation: NextToken(logits[None])}

    def _read_prompt(self, tokens: list[int]) -> tuple[Cache, torch.Tensor]:
        if not self._last_prompt or self._last_prompt[0] != tokens:
            self._last_prompt = list(tokens), *self._forward(tokens, None)
        _, cache, logits = self._last_prompt
        return copy.deepcopy(cache), logits

    def _forward(self, tokens: list[int], cache: Cache | None) -> tuple[Cache, torch.Tensor]:
        ids = torch.tensor([tokens], device=self._model.device)
        output = self._model(input_ids=ids, cache=cache, use_cache=True, logits_to_keep=1)
        return output.cache, output.logits[0, -1].cpu()
