"""A record's confidence is learned field by field and as a whole, from the same answers."""

import json

from scripted import Scripted

from handraise import Team

SCHEMA = {"type": "object", "properties": {"amount": {"type": "number"}, "urgent": {"type": "boolean"}}}


def test_a_few_right_answers_count_once():
    records = {f"I was charged {n} twice.": {"amount": n, "urgent": n % 3 == 0} for n in range(100, 300)}
    model = Scripted(lambda request, n: json.dumps(records[request.question.text]))
    team = Team(model, schema=SCHEMA, expert="stored", encoder="none")
    results = team.run([{"question": text, "expert": record} for text, record in records.items()])
    released = [result.confidence for result in results if result.source == "team"]
    assert results.summary.asked < 30 and min(released) > 0.9 and max(released) < 0.99
