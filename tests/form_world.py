"""Tickets for records, tags and calls of tools, and what became of their answers."""

import json

from agent_world import TOOLS, said
from reviewing import review_of
from scripted import plain_team, saying

from handraise.store import reviews

ORDER = {
    "type": "object",
    "properties": {
        "customer": {"type": "string", "description": "As <b>signed</b>"},
        "nights": {"type": "integer", "minimum": 1},
        "room": {"enum": ["single", "double"]},
        "pets": {"type": "boolean"},
        "to": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
        "extras": {"type": "array", "items": {"type": "string"}},
        "guests": {"type": "array", "items": {"type": "object", "properties": {"age": {"type": "integer"}}}},
        "note": {"type": "string"},
    },
    "required": ["customer", "nights"],
}
RECORD = {
    "customer": " Ann <i>Lee</i>",
    "nights": 3,
    "room": "double",
    "to": {"city": "Oslo"},
    "extras": ["cot; folded", "007"],
    "guests": [{"age": 40}],
    "note": "late\r\ncheck-in",
    "ref": 12345678901234567890123,
}
BOOKING = "Ann <i>Lee</i> wants 3 nights, or maybe 4, in Oslo"
TAGS = ["refund", "late_delivery", "angry", "Card, <lost>"]


def record_ticket(*drafts, schema=ORDER, **options):
    """A team, and its ticket. By default the drafts differ in `nights`."""
    drafts = drafts or [json.dumps(RECORD | {"nights": nights}) for nights in (3, 3, 4)]
    team = plain_team(saying(*drafts), kind="json", schema=schema, **options)
    return team, team.ask(BOOKING).ticket


def tags_ticket(**options):
    model = saying('["refund", "angry"]', '["refund"]')
    team = plain_team(model, kind="tags", labels=TAGS, **options)
    return team, team.ask("Pay me back!").ticket


def tool_ticket(*replies, messages=None, tools=TOOLS, **options):
    team = plain_team(saying(*replies), **options)
    return team, team.ask(messages=messages or said("Refund 50 for order 7."), tools=tools).ticket


def stored(team, ticket):
    """The answer that stands, and whether it was accepted, edited or written."""
    answer = review_of(team).show(ticket, "anyone").answer
    with team.home.database.read() as connection:
        given = reviews.of(connection, team.inbox.get(ticket).question.key)
    return answer and (json.loads(answer.answer), given[-1].action)
