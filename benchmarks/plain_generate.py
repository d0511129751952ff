"""Transformers' own ways to generate, as baselines: batched `generate`, and continuous batching."""

import asyncio

import torch
from transformers import ContinuousBatchingConfig, GenerationConfig

from handraise.models.base import Reply
from handraise.models.local.arena import shared_length
from handraise.models.local.chat import prompt_ids
from handraise.models.local.loading import load

BATCH = 36
LABEL_TOKENS = 6  # of free text in a label's place; those that the other sides write have about 9


class PlainGenerate:
    """Requests of one sort that wait together form a padded batch, whose shared start is read once."""

    def __init__(self, source, dtype=None, guesses=None):
        """`guesses` is `prompt_lookup_num_tokens`, which `generate` takes only for a batch of one."""
        self._guesses = guesses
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
        batch, first, end = self._padded(prompts), requests[0], self.tokenizer.eos_token_id
        width = batch["input_ids"].shape[1]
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
            prompt_lookup_num_tokens=None if options or len(prompts) > 1 else self._guesses,
            **sampling,
        )
        rows = [row[: row.index(end) + 1] if end in row else row for row in output[:, width:].tolist()]
        return [
            Reply(self.tokenizer.decode(row, skip_special_tokens=True), len(prompt), len(row), row[-1] != end)
            for prompt, row in zip(prompts, rows, strict=True)
        ]

    def _padded(self, prompts):
        """The padding goes after the shared start, which is then the same in every row."""
        lengths = (shared_length(prompts[0][:-1], each[:-1]) for each in prompts[1:])
        shared = prompts[0][: min(lengths, default=0)]
        rests = {"input_ids": [each[len(shared) :] for each in prompts]}
        batch = self.tokenizer.pad(rests, padding_side="left", return_tensors="pt").to(self.model.device)
        if not shared:
            return batch
        start = torch.tensor([shared] * len(prompts), device=self.model.device)
        cache = self.model(start[:1], use_cache=True, logits_to_keep=1).cache
        cache.batch_repeat_interleave(len(prompts))
        return {
            "input_ids": torch.cat([start, batch.input_ids], 1),
            "attention_mask": torch.cat([torch.ones_like(start), batch.attention_mask], 1),
            "cache": cache,
        }

    def _scored(self, request, prompt, logits):
        chances = logits[[self._encode(text)[0] for text in request.allowed]].softmax(0).tolist()
        by_reply = dict(zip(request.allowed, chances, strict=True))
        return Reply(max(by_reply, key=by_reply.get), len(prompt), 1, probabilities=by_reply)

    def _encode(self, text):
        return self.tokenizer.encode(text, add_special_tokens=False)


class ContinuousBatching:
    """One manager, kept running with its prefix cache. It cannot restrict a reply to the labels."""

    def __init__(self, source, dtype, temperature, page_size=16, batch_tokens=256):
        model, self._tokenizer = load(source, dtype=dtype)
        end = self._tokenizer.eos_token_id
        sampling = GenerationConfig(do_sample=True, temperature=temperature, top_k=0, eos_token_id=end)
        sizes = ContinuousBatchingConfig(
            page_size=page_size, num_blocks=8192 // page_size, max_batch_tokens=batch_tokens, seed=0
        )
        self._manager = model.init_continuous_batching(sampling, sizes)
        self._manager.start()

    def replies(self, requests):
        """The first label goes ahead, since only a prefix that has been read is shared."""
        if requests[0].allowed and len(requests) > 1:
            return self._together(requests[:1]) + self._together(requests[1:])
        return self._together(requests)

    def close(self):
        self._manager.stop()

    def _together(self, requests):
        prompts = [prompt_ids(self._tokenizer, each.messages) for each in requests]
        limit = LABEL_TOKENS if requests[0].allowed else requests[0].max_tokens
        self._manager.add_requests(prompts, max_new_tokens=limit)
        results = [self._manager.get_result() for _ in prompts]
        assert not any(each.error for each in results)
        said = [each.generated_tokens for each in results]
        return [Reply(self._tokenizer.decode(each), completion_tokens=len(each)) for each in said]
