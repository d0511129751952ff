"""The student of records. All text is model-written."""

import itertools
import random

import numpy as np
import pytest

from handraise import Team
from handraise.learning.memory.chain import Chains

SCHEMA = {
    "type": "object",
    "properties": {
        "city": {"type": "string"},
        "nights": {"type": "integer"},
        "extras": {"type": "array", "items": {"type": "string"}},
        "urgent": {"type": "boolean"},
    },
}
CITIES = ["Oslo", "New York", "Lima", "Cape Town", "Porto", "Kyoto", "San Jose", "Quito", "Riga", "Accra"]


def bookings(count, cities, seed=0):
    dice, rows = random.Random(seed), {}
    while len(rows) < count:
        record = {"city": dice.choice(cities), "nights": dice.randint(2, 30)}
        text = dice.choice(["Book {nights} nights in {city}", "A room in {city} for {nights} nights"])
        if dice.random() < 0.4:
            record["extras"] = dice.sample(["breakfast", "parking", "late checkout"], 2)
            text += " with {extras[0]} and {extras[1]}"
        text = text.format(**record)
        rows[text] = {"question": text, "expert": record, "gold": record}
    return list(rows.values())


def test_it_copies_values_that_it_has_never_seen_and_spares_most_asks():
    team = Team("none", schema=SCHEMA, expert="stored")
    assert team.run(bookings(120, CITIES[:7])).summary.asked < 70
    results = team.run(bookings(30, CITIES[7:], seed=1))
    own = [result for result in results if result.source == "team"]
    assert len(own) >= 15 and all(
        result.correct and {"city", "nights"} <= set(result.fields) for result in own
    )


def test_it_gives_no_record_where_copying_cannot():
    rows = [
        {"question": row["question"], "expert": row["expert"] | {"urgent": True}}
        for row in bookings(40, CITIES)
    ]
    assert Team("none", schema=SCHEMA, expert="stored").run(rows).summary.asked == 40


def test_the_chain_agrees_with_counting_every_path():
    dice, lengths = np.random.default_rng(0), [3, 1, 4]
    scores, moves, chains = dice.normal(size=(8, 3)), dice.normal(size=(3, 3)), Chains(lengths)
    (tags, chances), (_, marginals, _) = chains.best(scores, moves), chains.marginals(scores, moves)
    for start, length, chance in zip(chains.starts, lengths, chances, strict=True):
        paths = np.array(list(itertools.product(range(3), repeat=length)))
        totals = scores[start + np.arange(length), paths].sum(1) + moves[paths[:, :-1], paths[:, 1:]].sum(1)
        shares = np.exp(totals) / np.exp(totals).sum()
        assert chance == pytest.approx(shares.max())
        assert tags[start : start + length].tolist() == paths[shares.argmax()].tolist()
        assert marginals[start] == pytest.approx(np.bincount(paths[:, 0], shares))
