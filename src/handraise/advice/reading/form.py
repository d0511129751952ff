"""The search form that the evaluator fills in: a field for each column that has few values.

A free reading makes a condition of every clause, and keeps the person's words. A form has no room for small
talk, and makes the model say "japanese" for "sushi".
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from handraise.advice.catalogue import Attribute, Catalogue
from handraise.advice.constraints import Condition
from handraise.advice.reading.prompts import VALUES_SHOWN, name_of, record
from handraise.models.base import Message
from handraise.questions.json_values import partial_object

ANY, UNLISTED = "any", "other"
MOST_FIELDS = 24

Form = Mapping[str, Condition | None]
"""Of the fields that the person cares about. None where they want something that is not among the choices."""

_INSTRUCTION = (
    "You fill in a search form for a person. In each field, list the choices that they want, in the form's "
    'own terms, or the ones that they refuse after "not". Put "any" unless they ask for something in that '
    'field. Put "other" if they insist on something that is not among the choices.'
)
_JACKETS = {
    "Maker": ["Alpin", "Borea", "Corvo"],
    "Style": ["parka", "blazer", "raincoat", "cardigan"],
    "Grade": ["basic", "standard", "luxury"],
    "Waterproof": ["yes", "no"],
}
_EXAMPLES = {
    "Hi! My brother gets married in June, so I need something smart with lapels. A Borea or a Corvo.": {
        "Maker": ["Borea", "Corvo"],
        "Style": ["blazer"],
    },
    "I'm fed up with parkas, and with Alpin. Something really plush, as I got a bonus": {
        "Maker": ["not Alpin"],
        "Style": ["not parka"],
        "Grade": ["luxury"],
    },
    "Do you stock Zephyr? It's for my aunt, who cycles in the rain. Any style will do": {
        "Maker": [UNLISTED],
        "Waterproof": ["yes"],
    },
    "An anorak under $90, nothing fancy": {"Style": ["parka"], "Grade": ["not luxury"]},
    "I'm after a poncho for a festival, and I'm broke": {"Style": [UNLISTED], "Grade": ["basic"]},
}


def fields(catalogue: Catalogue) -> dict[str, list[str]]:
    """Each with its choices."""
    chosen = [a for a in catalogue.attributes.values() if a is not catalogue.title and _suits_a_form(a)]
    return {a.name: ["yes", "no"] if a.kind == "flag" else a.distinct_items for a in chosen[:MOST_FIELDS]}


def _suits_a_form(attribute: Attribute) -> bool:
    count = len(attribute.values)
    recurs = attribute.is_category and not attribute.is_list and count < attribute.known
    return 1 < count <= VALUES_SHOWN and (attribute.kind == "flag" or recurs)


def messages(catalogue: Catalogue, request: str) -> list[Message]:
    turns = [Message(role="system", content=_INSTRUCTION)]
    for number, (example, filled) in enumerate(_EXAMPLES.items()):
        reply = json.dumps({name: filled.get(name, [ANY]) for name in _JACKETS}, separators=(",", ":"))
        blank = _blank("jackets", _JACKETS) * (number == 0)
        turns += [
            Message(role="user", content=f"{blank}Request: {example}"),
            Message(role="assistant", content=reply),
        ]
    blank = _blank(name_of(catalogue), fields(catalogue))
    return [*turns, Message(role="user", content=f"{blank}Request: {request}")]


def _blank(name: str, choices: Mapping[str, Sequence[str]]) -> str:
    lines = [f"- {field}: {', '.join(values)}" for field, values in choices.items()]
    return "\n".join([f"Form: {name}", *lines, "\n"])


def schema(catalogue: Catalogue) -> dict[str, Any]:
    """No field is left as an empty list: a model that has opened one goes on to fill it."""

    def field(name: str, values: list[str]) -> dict[str, Any]:
        is_flag = catalogue.attributes[name].kind == "flag"
        more = [] if is_flag else [*(f"not {value}" for value in values), UNLISTED]
        choices = {"type": "string", "enum": list(dict.fromkeys([*values, ANY, *more]))}
        return {"type": "array", "items": choices, "maxItems": len(values)}

    return record({name: field(name, values) for name, values in fields(catalogue).items()})


def filled_in(reply: str, catalogue: Catalogue) -> Form:
    """From a reply that may be fenced or cut off. A field that admits every choice, or none, says nothing."""
    entries = partial_object(reply)
    form: dict[str, Condition | None] = {}
    for name, values in fields(catalogue).items():
        if not isinstance(entry := entries.get(name), list) or ANY in entry:
            continue
        wanted = tuple(value for value in values if value in entry)
        refused = tuple(value for value in values if f"not {value}" in entry)
        if 0 < len(wanted or refused) < len(values):
            form[name] = Condition(name, "=" if wanted else "!=", wanted or refused)
        elif UNLISTED in entry:
            form[name] = None
    return form
