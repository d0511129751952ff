"""Writes advice to a file, whole or not at all."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from handraise.advice.types import Advice
from handraise.errors import InputError
from handraise.questions.writing import _WRITERS, _scratch_beside, check_output


def check_advice_output(path: str | PathLike[str]) -> None:
    if Path(path).suffix.lower() not in (".jsonl", ".json"):
        raise InputError(f"{path}: advice has nested fields, so the name must end in .jsonl or .json")
    check_output(path)


def write_advice(path: str | PathLike[str], advice: Iterable[Advice]) -> None:
    path = Path(path)
    with _scratch_beside(path) as scratch:
        with scratch.open("wb") as stream:
            _WRITERS[path.suffix.lower()](stream, [each.as_record() for each in advice])
        scratch.replace(path.resolve())
