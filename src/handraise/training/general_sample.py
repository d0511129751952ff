"""A few questions outside every home's tasks, which show what an adapter has unlearned."""

import asyncio
import tomllib
from importlib.resources import files
from statistics import fmean
from typing import Any

from handraise.errors import QuestionError
from handraise.kinds.quoting import SourceText
from handraise.learning.weights import Demonstration
from handraise.models.base import Model, Request
from handraise.questions.types import Question

MAX_TOKENS = 32


async def general_score(model: Model) -> float:
    """The share that it gets right in its own words, unconstrained, so that a lost manner counts too."""
    return fmean(await asyncio.gather(*(_is_right(model, *each) for each in _sample()["questions"])))


def rehearsal() -> list[Demonstration]:
    """Other questions than those that are scored."""
    pairs = _sample()["rehearsal"]
    return [Demonstration(({"role": "user", "content": text},), reply, once=True) for text, reply in pairs]


def _sample() -> dict[str, Any]:
    return tomllib.loads((files("handraise.training") / "general_sample.toml").read_text("utf-8"))


async def _is_right(model: Model, text: str, *answers: str) -> bool:
    request = Request(({"role": "user", "content": text},), Question(text), MAX_TOKENS, temperature=0)
    try:
        return any(map(SourceText((await model.reply(request)).text).holds, answers))
    except QuestionError:
        return False
