"""The training loop. Every process runs all of it, on its share of each batch."""

import math
import time
from collections.abc import Sequence
from dataclasses import astuple, replace
from typing import cast

import torch
from accelerate import Accelerator
from peft import PeftModel
from transformers import PreTrainedModel

from handraise.errors import InputError
from handraise.learning.weights import adapter
from handraise.learning.weights.checkpoint import Checkpoint
from handraise.learning.weights.examples import Example, batches, encode
from handraise.learning.weights.losses import barrier, inner_loss, sft_loss
from handraise.learning.weights.passes import Passes
from handraise.learning.weights.types import Progress, Recipe, TrainingJob
from handraise.models.local.generation import TokenTable
from handraise.models.local.loading import load
from handraise.questions.types import digest

RATE_AT_UNIT_WIDTH = 0.012
"""Over the root of the hidden size, the default learning rate: 5e-4 at 576, 1.9e-4 at 4096."""
WARM_UP_SHARE = 0.1
EXPLORING_SHARE = 0.9
MAX_GRADIENT_NORM = 1.0
CHECKPOINT_PAUSE = 100
"""Between checkpoints, this many times as long as one takes to write."""


def fit(job: TrainingJob, progress: Progress, accelerator: Accelerator | None = None) -> int:
    """Train, write the adapter, and give the count of examples that were too long."""
    accelerator = accelerator or Accelerator()
    dtype = getattr(torch, job.recipe.dtype) if job.recipe.dtype else None
    base, tokenizer = load(job.source, str(accelerator.device), dtype)
    vocabulary = TokenTable(base, tokenizer)
    encoded = [encode(item, vocabulary) for item in job.groups + job.demonstrations]
    examples = [example for example in encoded if len(example.tokens) < vocabulary.context]
    if not examples:
        raise InputError(f"every example is too long for the model's context of {vocabulary.context} tokens")
    model = adapter.trainable(base, job.start, job.recipe.seed)
    trainer = Trainer(model, examples, job.recipe, accelerator)

    job.folder.mkdir(parents=True, exist_ok=True)
    checkpoint = Checkpoint(job.folder / "checkpoint", _digest_inputs(model, examples, job), trainer.state())
    done, total, due = checkpoint.restore(), len(trainer.batches), -math.inf
    progress(done, total)
    for step in range(done, total):
        trainer.step(step)
        if accelerator.is_main_process and (began := time.monotonic()) >= due:
            checkpoint.save(step + 1)
            due = began + CHECKPOINT_PAUSE * (time.monotonic() - began)
        progress(step + 1, total)
    accelerator.wait_for_everyone()
    if accelerator.is_main_process:
        checkpoint.save(total)  # or else a kill during the adapter's exam would cost the whole training
        adapter.save(model, job.folder)
    return len(encoded) - len(examples)


def _digest_inputs(model: PeftModel, examples: Sequence[Example], job: TrainingJob) -> str:
    """Weights are sampled as well as named, since a folder may come to hold another model or adapter."""
    samples = [each.detach().flatten()[:: each.numel() // 61 + 1].tolist() for each in model.parameters()]
    data = [digest(each.tokens, each.targets, each.rewards, each.once) for each in examples]
    return digest(job.source, samples, data, astuple(replace(job.recipe, processes=1)))


class Trainer:
    def __init__(
        self, model: PeftModel, examples: Sequence[Example], recipe: Recipe, accelerator: Accelerator
    ) -> None:
        self.batches = list(batches(examples, recipe))
        self._model, self._examples, self._recipe, self._accelerator = model, examples, recipe, accelerator
        self._passes = Passes(model)
        base = cast(PreTrainedModel, model.get_base_model())
        width = base.config.get_text_config(decoder=True).hidden_size
        self._peak_rate = recipe.learning_rate or RATE_AT_UNIT_WIDTH / math.sqrt(width)
        replies = [len(example.targets) for example in examples if not example.rewards]
        self._sft_weight = recipe.sft_weight * len(replies) / max(1, sum(replies))
        actions = max(len(example.rewards) for example in examples)
        self._reference = torch.zeros(len(examples), actions, device=base.device)

        # With all weights and gradients as views of two vectors, each is summed, clipped or saved at once.
        parameters = [each for each in model.parameters() if each.requires_grad]
        self._weights = torch.nn.utils.parameters_to_vector(parameters).detach()
        self._weights.grad = self._gradient = torch.zeros_like(self._weights)
        sizes = [each.numel() for each in parameters]
        views = zip(
            parameters, torch.split(self._weights, sizes), torch.split(self._gradient, sizes), strict=True
        )
        for parameter, weights, gradient in views:
            parameter.data, parameter.grad = weights.view_as(parameter), gradient.view_as(parameter)
        self._optimiser = torch.optim.AdamW([self._weights], 0.0, (0.9, 0.95), weight_decay=0.0, fused=True)
        self._optimiser.step()  # changes no weight, and makes the state that a checkpoint fills
        self._optimiser.state[self._weights]["step"].zero_()

    def state(self) -> dict[str, torch.Tensor]:
        return {
            "weights": self._weights,
            "reference": self._reference,
            **self._optimiser.state[self._weights],
        }

    def step(self, step: int) -> None:
        batch = self.batches[step]
        # Groups come first in a batch, so each process gets its share of both kinds.
        share = {
            i: self._examples[i]
            for i in batch[self._accelerator.process_index :: self._accelerator.num_processes]
        }
        if step < math.ceil(len(self.batches) / self._recipe.epochs):
            self._note_reference(batch, share)
        exploration = self._recipe.exploration * max(0.0, 1 - step / (EXPLORING_SHARE * len(self.batches)))
        self._gradient.zero_()
        for logits in self._passes.logits(share):
            loss = torch.stack([self._loss(i, each, exploration) for i, each in logits.items()]).sum()
            torch.autograd.backward(loss / self._recipe.batch_size)
        self._gradient.copy_(self._accelerator.reduce(self._gradient, "sum"))
        if not torch.nn.utils.clip_grad_norm_(self._weights, MAX_GRADIENT_NORM).isfinite():
            raise InputError(f"training diverged at step {step + 1}; try a lower learning rate")
        self._optimiser.param_groups[0]["lr"] = self._rate(step)
        self._optimiser.step()

    @torch.no_grad()
    def _note_reference(self, batch: list[int], share: dict[int, Example]) -> None:
        """The reference is the model with its adapter off. It never changes, so one epoch's passes do."""
        groups = {i: example for i, example in share.items() if example.rewards}
        with self._model.disable_adapter():
            for logits in self._passes.logits(groups):
                for i, each in logits.items():
                    self._reference[i, : len(groups[i].targets)] = each[0, groups[i].targets]
        self._reference[batch] = self._accelerator.reduce(self._reference[batch], "sum")

    def _loss(self, index: int, logits: torch.Tensor, exploration: float) -> torch.Tensor:
        example = self._examples[index]
        targets = torch.tensor(example.targets, device=logits.device)
        if example.rewards:
            actions, reference = logits[0, targets], self._reference[index, : len(targets)]
            rewards = logits.new_tensor(example.rewards)
            return inner_loss(actions, reference, rewards) + exploration * barrier(actions)
        return self._sft_weight * sft_loss(logits, targets)

    def _rate(self, step: int) -> float:
        """Up, then down to nothing, both in straight lines."""
        total = len(self.batches)
        warm_up = math.ceil(WARM_UP_SHARE * total)
        return self._peak_rate * min((step + 1) / warm_up, (total - step) / (total - warm_up + 1))
