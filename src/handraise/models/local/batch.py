"""Continuous batching: at every step, finished replies leave and waiting requests join."""

from collections import deque
from typing import Protocol

import torch

from handraise.errors import QuestionError, UnavailableError
from handraise.models.local.engine import PendingRequest, Weights
from handraise.models.local.generation import Generation, NextToken, TokenTable
from handraise.models.local.loading import first_line, load, with_adapter
from handraise.models.local.packed import PackedRunner, can_pack
from handraise.models.local.plain import PlainRunner
from handraise.models.local.prepacked import prepack


class Decoder(Protocol):
    """Runs the model, and keeps what it has computed for each admitted generation."""

    batched: bool
    """Whether `advance` takes several generations, and can be called again after it fails."""

    def admit(self, generation: Generation) -> bool:
        """False if there is no room for it yet. There is always room for one."""
        ...

    def advance(self, generations: list[Generation]) -> dict[Generation, NextToken]:
        """Make one forward pass. Gives a forecast for those whose tokens are now all read."""
        ...

    def release(self, generation: Generation) -> None: ...


class DecodingBatch:
    def __init__(self, weights: Weights) -> None:
        dtype = getattr(torch, weights.dtype) if weights.dtype else None
        model, tokenizer = load(weights.source, weights.device, dtype)
        if weights.adapter:
            model = with_adapter(model, weights.adapter)
        prepack(model)
        self._name = f"local:{weights.source}"
        self._vocabulary = TokenTable(model, tokenizer)
        try:
            self._runner: Decoder = PackedRunner(model) if can_pack(model) else PlainRunner(model)
        except Exception as error:
            raise UnavailableError(
                f"{self._name} cannot be run here ({first_line(error)}); "
                "serve it with llama.cpp or vLLM, and name it as openai:NAME@URL"
            ) from error
        self._waiting: deque[PendingRequest] = deque()
        self._begun: dict[PendingRequest, Generation] = {}  # of waiting jobs that found no room
        self._running: dict[Generation, PendingRequest] = {}

    def __bool__(self) -> bool:
        return bool(self._waiting or self._running)

    def add(self, job: PendingRequest) -> None:
        self._waiting.append(job)

    @torch.inference_mode()
    def step(self) -> None:
        for generation, job in list(self._running.items()):
            if job.future.done():
                self._release(generation)
        self._admit()
        running = list(self._running)
        for group in [running] if running and self._runner.batched else [[each] for each in running]:
            self._advance(group)

    def _admit(self) -> None:
        while self._waiting:
            job = self._waiting[0]
            begun = self._begun.pop(job, None)
            generation = None if job.future.done() else begun or self._begin(job)
            if generation and generation.reply:  # there was nothing to choose
                job.settle(generation.reply)
            elif generation:
                if not self._runner.admit(generation):
                    self._begun[job] = generation
                    return
                self._running[generation] = job
            self._waiting.popleft()

    def _begin(self, job: PendingRequest) -> Generation | None:
        try:
            return Generation(job.request, self._vocabulary)
        except Exception as error:
            job.settle(self._failure(error))
            return None

    def _advance(self, group: list[Generation]) -> None:
        forecasts, failure = {}, None
        try:
            forecasts = self._runner.advance(group)
        except Exception as error:
            failure = self._failure(error)  # handled below, once the failed pass's memory is free
        if failure and len(group) == 1:
            self._release(group[0]).settle(failure)
        elif failure:
            for generation in group:
                self._advance([generation])
        for generation, forecast in forecasts.items():
            room = generation.max_length
            try:
                generation.extend(forecast)
            except Exception as error:
                self._release(generation).settle(self._failure(error))
                continue
            if generation.reply:
                self._release(generation).settle(generation.reply)
            elif generation.max_length > room:  # it has opened a thought, and is admitted again at that size
                self._waiting.appendleft(job := self._release(generation))
                self._begun[job] = generation

    def _release(self, generation: Generation) -> PendingRequest:
        self._runner.release(generation)
        return self._running.pop(generation)

    def _failure(self, error: Exception) -> QuestionError:
        sort = type(error) if isinstance(error, QuestionError) else QuestionError
        return sort(f"{self._name}: {first_line(error)}")
