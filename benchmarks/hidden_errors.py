"""How often a file meets its target when the model falls just short of it, and nothing marks its errors.

    python benchmarks/hidden_errors.py number --right 0.91 --target 0.95 --seeds 100    # and json

This is the gate's hardest case: all agents make the same error, so only people's checks can find it.
The questions are synthetic, and their own answers stand in for the reviewer.
"""

import argparse
import json
import random
import statistics
import tempfile

from handraise import Reply, Team

SCHEMA = {"type": "object", "properties": {"refund": {"type": "number"}, "urgent": {"type": "boolean"}}}


def written(kind, amount, is_urgent, is_right=True):
    if kind == "number":
        return f"Answer: {2 * amount + (not is_right)}"
    return json.dumps({"refund": amount, "urgent": is_urgent == is_right})


class Drafts(dict):
    name = "scripted"

    async def reply(self, request):
        return Reply(self[request.question.text])


def run(given, seed):
    dice, rows, model = random.Random(seed), [], Drafts()
    for order in dice.sample(range(10_000, 100_000), given.rows):
        facts = given.kind, dice.randint(10, 9_999), dice.random() < 0.4
        text = (
            f"Order {order}: I was charged {facts[1]} twice. {'Fix it today.' if facts[2] else 'No hurry.'}"
        )
        rows.append({"question": text, "expert": written(*facts)})
        model[text] = written(*facts, dice.random() < given.right)
    options = {"schema": SCHEMA} if given.kind == "json" else {"kind": given.kind}
    options |= {"expert": "stored", "encoder": "none", "target_accuracy": given.target, "seed": seed}
    with tempfile.TemporaryDirectory() as home, Team(model, home=home, **options) as team:
        results = team.run(rows)
    pairs = zip(rows, results, strict=True)
    wrong = sum(each.source == "team" and model[row["question"]] != row["expert"] for row, each in pairs)
    return results.summary.asked, 1 - wrong / len(rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kind", choices=["number", "json"])
    parser.add_argument("--right", type=float, default=0.91)
    parser.add_argument("--target", type=float, default=0.95)
    parser.add_argument("--rows", type=int, default=400)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=0)
    given = parser.parse_args()
    asks, delivered = zip(*(run(given, given.first_seed + n) for n in range(given.seeds)), strict=True)
    print(
        f"{given.kind}: met in {sum(each >= given.target - 1e-9 for each in delivered)} of {given.seeds},",
        f"median {statistics.median(asks):g} asks, at worst {min(delivered):.1%}",
    )


if __name__ == "__main__":
    main()
