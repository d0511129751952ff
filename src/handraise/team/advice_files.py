"""Writes advice to a file, whole or not at all."""

from collections.abc import Iterable
from os import PathLike

from handraise.advice.types import Advice
from handraise.questions.writing import check_output, write_records

check_advice_output = check_output


def write_advice(path: str | PathLike[str], advice: Iterable[Advice]) -> None:
    write_records(path, [each.as_record() for each in advice])
