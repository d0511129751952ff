"""The baseline back end: batched Transformers `generate`, behind the model protocol."""

import asyncio

import torch

from handraise.models.base import Reply
from handraise.models.local.chat import prompt_ids
from handraise.models.local.loading import load

BATCH = 36


class PlainGenerate:
    """Requests of one sort that wait at the same moment form a left-padded batch."""

    def __init__(self, source, dtype=torch.float32):
        self.name = f"generate:{source}"
        self.model, self.tokenizer = load(source, dtype=dtype)
        self._waiting = []

    async def reply(self, request):
        self._waiting.append((request, future := asyncio.get_running_loop().create_future()))
        await asyncio.sleep(0.02)
        while not future.done():
            alike = [each for each in self._waiting if each[0].score == request.score][:BATCH]
            self._waiting = [each for each in self._waiting if each not in alike]
            requests, futures = zip(*alike, strict=True)
            for waiting, reply in zip(futures, self.replies(requests), strict=True):
                waiting.set_result(reply)
        return future.result()

    @torch.inference_mode()
    def replies(self, requests):
        prompts = [prompt_ids(self.tokenizer, each.messages) for each in requests]
        batch = self.tokenizer.pad({"input_ids": prompts}, padding_side="left", return_tensors="pt")
        batch, first, end = batch.to(self.model.device), requests[0], self.tokenizer.eos_token_id
        width = batch.input_ids.shape[1]
        if first.score:
            output = self.model.generate(
                **batch, max_new_tokens=1, do_sample=False, output_logits=True, return_dict_in_generate=True
            )
            return list(map(self._scored, requests, prompts, output.logits[0]))
        options = [[*self._encode(text), end] for text in first.allowed]

        def allowed_next(_, tokens):
            said = tokens[width:].tolist()
            return [each[len(said)] for each in options if each[:-1][: len(said)] == said] or [end]

        sampling = {"temperature": first.temperature, "top_k": 0} if first.temperature else {}
        output = self.model.generate(
            **batch,
            max_new_tokens=first.max_tokens,
            do_sample=bool(sampling),
            prefix_allowed_tokens_fn=allowed_next if options else None,
            **sampling,
        )
        rows = [row[: row.index(end) + 1] if end in row else row for row in output[:, width:].tolist()]
        return [
            Reply(self.tokenizer.decode(row, skip_special_tokens=True), len(prompt), len(row), row[-1] != end)
            for prompt, row in zip(prompts, rows, strict=True)
        ]

    def _scored(self, request, prompt, logits):
        chances = logits[[self._encode(text)[0] for text in request.allowed]].softmax(0).tolist()
        by_reply = dict(zip(request.allowed, chances, strict=True))
        return Reply(max(by_reply, key=by_reply.get), len(prompt), 1, probabilities=by_reply)

    def _encode(self, text):
        return self.tokenizer.encode(text, add_special_tokens=False)
