"""Training and exporting an adapter. PyTorch is imported only when one of them is called."""

import logging
from collections.abc import Iterable
from pathlib import Path

from handraise import extras
from handraise.errors import InputError
from handraise.learning.weights.types import Demonstration, Group, Progress, Recipe, TrainingJob

_DEFAULT_RECIPE = Recipe()
_log = logging.getLogger(__name__)


def train_adapter(
    source: str,
    groups: Iterable[Group],
    demonstrations: Iterable[Demonstration],
    folder: Path,
    *,
    start: Path | None = None,
    recipe: Recipe = _DEFAULT_RECIPE,
    progress: Progress | None = None,
) -> None:
    """Minimise the joint loss from the adapter `start`, or a new one, and write a PEFT adapter to `folder`.

    Called again with the same inputs after an interruption, it goes on from its last checkpoint,
    which stays in `folder`.
    Examples that do not fit the model's context are skipped, and their count is logged as a warning.
    """
    job = TrainingJob(
        source, tuple(groups), tuple(demonstrations) if recipe.sft_weight else (), folder, start, recipe
    )
    if not job.groups and not job.demonstrations:
        raise InputError("there is nothing to train on: no graded states and no expert answers")
    _require_extra()
    from handraise.learning.weights.trainer import fit
    from handraise.learning.weights.workers import fit_in_workers

    if skipped := (fit if recipe.processes == 1 else fit_in_workers)(job, progress or (lambda *_: None)):
        total = len(job.groups) + len(job.demonstrations)
        _log.warning("Skipped %d of %d examples, which are too long for the model's context", skipped, total)


def write_untrained(source: str, folder: Path) -> None:
    """An adapter with the layers and rank that training would give it, and no effect."""
    _require_extra()
    import torch

    from handraise.learning.weights.adapter import save, trainable
    from handraise.models.local.loading import load

    save(trainable(load(source, "cpu", torch.bfloat16)[0], None, seed=0), folder)  # as most are stored


def export_merged(source: str, adapter: Path, out: Path) -> None:
    """Write the model with the adapter merged in, and its tokenizer, for plain Transformers."""
    if out.resolve() == Path(source).resolve() or (out / "adapter_config.json").exists():
        raise InputError(f"{out} holds the model or an adapter; export to another folder")
    _require_extra()
    import torch

    from handraise.models.local.loading import load, with_adapter

    model, tokenizer = load(source, "cpu", torch.float32)  # 16 bits would round small updates away
    merged = with_adapter(model, adapter)
    out.mkdir(parents=True, exist_ok=True)  # Transformers only logs that `out` is a file
    merged.save_pretrained(out)
    tokenizer.save_pretrained(out)


def _require_extra() -> None:
    extras.require("local", "an adapter")
