"""What the model is shown to read a text, and the schema of its reply.

There are two styles, so that two readings by one model do not share all their mistakes. What never changes
comes first and the catalogue next, so that a server can cache both.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple

from handraise import clock
from handraise.advice.catalogue import Attribute, Catalogue
from handraise.advice.constraints import EXTREMES, ORDERS
from handraise.models.base import Message

OTHER = "other"
"""The column of what the table does not tell."""
NEEDS = ("must", "optional", "either")
MOST_CONDITIONS = 12
VALUES_SHOWN, ALL_VALUES_SHOWN, LONGEST_VALUE = 40, 600, 40


class Claim(NamedTuple):
    """One condition as the model gives it, which nothing has checked yet."""

    words: str
    means: str
    need: str
    column: str
    op: str
    value: str


@dataclass(frozen=True, slots=True)
class Style:
    instruction: str
    operators: Mapping[str, str]
    """Ours, and the name that the model knows each by."""
    fields: tuple[str, ...]

    def reply(self, claims: Sequence[Claim]) -> str:
        named = (claim._replace(op=self.operators[claim.op])._asdict() for claim in claims)
        conditions = [{field: claim[field] for field in self.fields} for claim in named]
        return json.dumps({"conditions": conditions}, separators=(",", ":"), ensure_ascii=False)


PLAIN = Style(
    "You list what a person wants and what they must avoid, each as a condition on a column of a table. "
    "Add nothing that they did not say. Keep their units.",
    {"<": "under", "<=": "at most", ">": "over", ">=": "at least", "=": "is"}
    | {"lowest": "lowest", "highest": "highest", "has": "wanted", "has no": "unwanted"},
    Claim._fields,
)
QUERY = Style(
    "You turn a person's request into the conditions of an SQL query that finds what suits them. "
    "Give one condition for each thing that they ask for, and no others. Keep their units.",
    {sign: sign for sign in (*ORDERS, "=")}
    | {"lowest": "MIN", "highest": "MAX", "has": "LIKE", "has no": "NOT LIKE"},
    ("words", "need", "column", "op", "value"),
)
STYLES = (PLAIN, QUERY)

_JACKETS = """\
Table: jackets
- Maker: Alpin, Borea, Corvo
- Style: parka, blazer, raincoat
- Materials: wool, cotton, down, nylon
- Irritants: latex, nickel, lanolin
- Cost: a number, such as $120
- Length (cm): a number, such as 80
- Pockets: a number, such as 4
- Waterproof: yes, no
- Ships on: a date, such as 2030-05-20"""
_REQUESTS = {
    "Request: I need a jacket for work, a Borea or Corvo, from $100 to $200, ideally cotton": [
        Claim("a Borea", "may be a Borea", "either", "Maker", "has", "Borea"),
        Claim("or Corvo", "may be a Corvo", "either", "Maker", "has", "Corvo"),
        Claim("from $100", "costs $100 or more", "must", "Cost", ">=", "$100"),
        Claim("to $200", "costs $200 or less", "must", "Cost", "<=", "$200"),
        Claim("ideally cotton", "cotton is a bonus", "optional", "Materials", "has", "cotton"),
    ],
    "Request: The cheapest parka, please. I have a nickel allergy, and I cycle in the rain": [
        Claim("The cheapest", "lowest cost", "must", "Cost", "lowest", ""),
        Claim("parka", "is a parka", "must", "Style", "has", "parka"),
        Claim("a nickel allergy", "without nickel", "must", "Irritants", "has no", "nickel"),
        Claim("I cycle in the rain", "is waterproof", "must", "Waterproof", "=", "yes"),
    ],
    "Request: Hello, I need a jacket under $90": [
        Claim("under $90", "costs under $90", "must", "Cost", "<", "$90"),
    ],
    "Request: Une veste en laine sans duvet, moins de 30 inches, livrée après le 3 mai 2030": [
        Claim("en laine", "made of wool", "must", "Materials", "has", "wool"),
        Claim("sans duvet", "without down", "must", "Materials", "has no", "down"),
        Claim("moins de 30 inches", "under 30 inches", "must", "Length (cm)", "<", "30 inches"),
        Claim("après le 3 mai 2030", "ships after 3 May", "must", "Ships on", ">", "2030-05-03"),
    ],
    "Request: Latex makes me itch. Either nylon or room for five gadgets, and a hood if possible": [
        Claim("Latex makes me itch", "without latex", "must", "Irritants", "has no", "latex"),
        Claim("Either nylon", "may be nylon", "either", "Materials", "has", "nylon"),
        Claim("or room for five gadgets", "may have 5 pockets or more", "either", "Pockets", ">=", "5"),
        Claim("a hood if possible", "a hood is a bonus", "optional", OTHER, "has", "hood"),
    ],
    "Request: one with two pockets, anything but a blazer, that can ship by 9 June 2030": [
        Claim("two pockets", "has 2 pockets", "must", "Pockets", "=", "2"),
        Claim("anything but a blazer", "not a blazer", "must", "Style", "has no", "blazer"),
        Claim("ship by 9 June 2030", "ships on 9 June or earlier", "must", "Ships on", "<=", "2030-06-09"),
    ],
}
NEXT = "Give the conditions for a better one."
_OFFERED = "Turned down: Maker: Alpin; Style: parka; Cost: $150; Length (cm): 70; Waterproof: no\nBecause: "
_REASONS = {
    f"{_OFFERED}the cost is too high, and it isn't waterproof\n{NEXT}": [
        Claim("the cost is too high", "should cost less", "must", "Cost", "<", "$150"),
        Claim("it isn't waterproof", "should be waterproof", "must", "Waterproof", "=", "yes"),
    ],
    f"{_OFFERED}It is too short. I don't like parkas\n{NEXT}": [
        Claim("too short", "should be longer", "must", "Length (cm)", ">", "70"),
        Claim("I don't like parkas", "not a parka", "must", "Style", "has no", "parka"),
    ],
}


def messages(style: Style, catalogue: Catalogue, asked: str, is_reason: bool) -> list[Message]:
    turns = [Message(role="system", content=style.instruction)]
    for number, (example, claims) in enumerate((_REASONS if is_reason else _REQUESTS).items()):
        turns.append(Message(role="user", content=f"{_JACKETS}\n\n" * (number == 0) + example))
        turns.append(Message(role="assistant", content=style.reply(claims)))
    return [*turns, Message(role="user", content=f"{table(catalogue)}\n\n{asked}")]


def name_of(catalogue: Catalogue) -> str:
    return catalogue.path.stem if catalogue.path else "options"


def table(catalogue: Catalogue) -> str:
    attributes = catalogue.attributes.values()
    shown = max(2, min(VALUES_SHOWN, ALL_VALUES_SHOWN // max(1, sum(a.is_category for a in attributes))))
    lines = [f"Table: {name_of(catalogue)}"]
    lines += [f"- {a.name}: {_examples(a, shown if a is not catalogue.title else 2)}" for a in attributes]
    if any(attribute.kind == "date" for attribute in attributes):
        lines.append(f"Today is {date.fromtimestamp(clock.now())}.")
    return "\n".join(lines)


def _examples(attribute: Attribute, count: int) -> str:
    if attribute.kind == "flag":
        return "yes, no"
    if attribute.kind == "date":
        day = next(number for number in attribute.numbers[0] if number > 0)
        return f"a date, such as {date.fromordinal(int(day))}"
    if attribute.is_ordered:
        return f"a {attribute.kind}, such as {attribute.values[0][:LONGEST_VALUE]}"
    items, count = attribute.distinct_items, count if attribute.is_category else 2
    return ", ".join(item[:LONGEST_VALUE] for item in items[:count]) + ", ..." * (len(items) > count)


def schema(style: Style, catalogue: Catalogue) -> dict[str, Any]:
    """Each kind of column has the operators that suit it."""
    text = {"type": "string"}

    def one_of(*names: str) -> dict[str, Any]:
        return text | {"enum": list(names)}

    def condition(columns: list[str], operators: Sequence[str], value: Mapping[str, Any]) -> dict[str, Any]:
        fields = {"words": text, "means": text, "need": one_of(*NEEDS), "column": one_of(*columns)}
        fields |= {"op": one_of(*(style.operators[each] for each in operators)), "value": dict(value)}
        return record({name: fields[name] for name in style.fields})

    every = catalogue.attributes.values()
    kinds = [
        ([a.name for a in every if a.is_ordered], (*ORDERS, "=", *EXTREMES), text),
        ([a.name for a in every if a.kind == "flag"], ("=",), one_of("yes", "no")),
        ([*(a.name for a in every if a.kind == "text"), OTHER], ("has", "has no"), text),
    ]
    items = {"anyOf": [condition(*kind) for kind in kinds if kind[0]]}
    return record({"conditions": {"type": "array", "items": items, "maxItems": MOST_CONDITIONS}})


def record(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}
