"""Has the model read a text several times over, and again where a check finds fault with what it read."""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle, islice

from handraise.advice.catalogue import Catalogue
from handraise.advice.constraints import Condition
from handraise.advice.reading import prompts
from handraise.advice.reading.aligning import align, left_over
from handraise.advice.reading.checking import Checked, check, claims_in, is_idle
from handraise.advice.reading.exact import read_exactly
from handraise.advice.reading.parts import Part, Text
from handraise.advice.reading.prompts import PLAIN, STYLES, Style
from handraise.advice.reading.spans import clauses, words_at
from handraise.advice.roles import Roles
from handraise.models.base import Message, Model

LEAST_TOKENS, MOST_TOKENS = 120, 800
EXCLUDES_NOTHING = "no row has what is to be avoided"
MOST_PARTS = 24
FACTS_SHOWN, LONGEST_FACT = 24, 60


def shown(source: Text) -> str:
    """The text as a model is given it, on one line so that it cannot pass for part of the prompt."""
    text = " ".join(source.text.split())
    if not source.rejected:
        return f"Request: {text}"
    facts = (f"{name}: {fact[:LONGEST_FACT]}" for name, fact in source.rejected[:FACTS_SHOWN])
    return f"Turned down: {'; '.join(facts)}\nBecause: {text}\n{prompts.NEXT}"


class Reader:
    def __init__(self, catalogue: Catalogue, roles: Roles, readings: int) -> None:
        """The seats and the styles take turns, and every seat reads."""
        self._catalogue, self._roles = catalogue, roles
        count = max(readings, len(roles.seats)) if readings > 1 else 1
        self._readers = [*islice(zip(cycle(roles.seats), cycle(STYLES)), count)]

    @property
    def has_model(self) -> bool:
        return bool(self._readers)

    async def read(self, source: Text) -> list[Part]:
        """Each part may cost calls or a question, so a text with too many is one part, and unread."""
        parts = await self._parts(source)
        return parts if len(parts) <= MOST_PARTS else [Part(source.text, source, state="unread")]

    async def _parts(self, source: Text) -> list[Part]:
        if (exact := read_exactly(source, self._catalogue)) is not None:
            return exact
        replies = await asyncio.gather(*(self._claims(source, *reader) for reader in self._readers))
        if all(reply is None for reply in replies):
            spans = clauses(source.text) or [range(len(source.text))]
            return [Part(words_at(source.text, span), source, state="unread") for span in spans]
        readings = [reply or [] for reply in replies]
        return [*align(readings, source, self._catalogue), *left_over(readings, source, self._catalogue)]

    async def revise(self, source: Text, feedback: str) -> list[Part] | None:
        """Reflection: one more reading, told what may be wrong. None if the reply cannot be read."""
        if (claims := await self._claims(source, self._roles.seats[0], PLAIN, feedback)) is None:
            return None
        parts = align([[claim for claim in claims if claim.span]], source, self._catalogue)
        return [part for part in parts if part.state == "read"]

    async def _claims(
        self, source: Text, model: Model, style: Style, feedback: str = ""
    ) -> list[Checked] | None:
        catalogue, asked = self._catalogue, f"{shown(source)}\n{feedback}".strip()
        messages = prompts.messages(style, catalogue, asked, is_reason=bool(source.rejected))
        tokens = min(LEAST_TOKENS + 2 * len(source.text.encode()), MOST_TOKENS)
        reply = await self._roles.fill(model, messages, prompts.schema(style, catalogue), tokens)
        if (claims := claims_in(reply, style)) is None:
            return None
        checked = (check(claim, source, catalogue) for claim in claims if not is_idle(claim, catalogue))
        return [await self._spelt_out(each) for each in checked]

    async def _spelt_out(self, claim: Checked) -> Checked:
        """An exclusion of what no cell says, such as "dairy", must name the values that it covers."""
        if not (claim.span and claim.alternatives and claim.alternatives[0].operator == "has no"):
            return claim
        condition = claim.alternatives[0]
        attribute = self._catalogue.attributes[condition.attribute]
        absent = [value for value in condition.values if not attribute.equals(value).any()]
        if not (absent and attribute.is_category):
            return claim
        items = attribute.distinct_items[: prompts.ALL_VALUES_SHOWN]
        covered = await self._covered(" or ".join(absent), items) if attribute.is_list else []
        values = tuple(dict.fromkeys([*condition.values, *covered]))
        if not any(attribute.contains(value).any() for value in values):  # it would exclude nothing
            return replace(claim, alternatives=(), fault=EXCLUDES_NOTHING)
        return replace(claim, alternatives=(Condition(attribute.name, "has no", values),))

    async def _covered(self, avoided: str, values: Sequence[str]) -> list[str]:
        asked = f"Values: {', '.join(values)}\nWhich of these must someone who avoids {avoided} avoid?"
        listed = {"type": "array", "items": {"type": "string", "enum": list(values)}, "maxItems": len(values)}
        messages = [
            Message(role="user", content=f'{asked} Reply as {{"values": [...]}}, which may be empty.')
        ]
        reply = await self._roles.fill(self._roles.seats[0], messages, prompts.record({"values": listed}), 80)
        return [value for value in values if json.dumps(value, ensure_ascii=False) in reply]
