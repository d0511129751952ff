"""Held-out reward of the backbone policy after cost-aware GRPO, beside untrained and constant policies.

    python benchmarks/grpo.py DATA [--costs 0.2 0.8]

DATA/recorded/gsm8k.jsonl.gz holds three models' solutions to GSM8K questions and GPT-4o's, which stands in
for the expert (WildEval/ZeroEval, Apache-2.0). A replay cannot CREATE, so the actions are EVAL of each
solution and DEFER. The rows are shuffled once; training draws on the first 400, and the next 300 are scored.
"""

import argparse
import asyncio
import random
import tempfile
from pathlib import Path

import numpy as np

from handraise.kinds.registry import builtin_kinds
from handraise.learning.lesson import Lesson
from handraise.learning.weights import Recipe, groups_from, train_adapter
from handraise.models.local import LocalModel
from handraise.models.recorded import RecordedModel
from handraise.policy.backbone import BackbonePolicy
from handraise.policy.rewards import Costs
from handraise.policy.state import Seat, State
from handraise.questions.reading import read_rows
from handraise.run.agents import Agents

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TRAINING = 400
HELD_OUT = 300
PER_MARGIN = 24
KINDS = builtin_kinds()


async def lesson_from(row, tries=1):
    """The first round of a recorded question, graded by its gold."""
    kind, question = KINDS[row.question.kind], row.question
    state = State(question, tuple(Seat(draft.model, tries) for draft in row.drafts), rounds=3)
    state = await Agents([RecordedModel(draft) for draft in row.drafts], kind).step(state, state.create())
    answers = [*(draft.answer for draft in state.drafts), kind.extract_trusted(row.expert or "", question)]
    *right, expert_right = (each is not None and kind.grade(each, row.gold, question) for each in answers)
    return Lesson(state, tuple(right), by_gold=True, expert_right=expert_right)


def rewards(lessons, choices, costs):
    """A choice is a draft to take, or None to defer."""
    return np.array(
        [
            costs.reward("defer", lesson.expert_right) if take is None else float(lesson.right[take])
            for lesson, take in zip(lessons, choices, strict=True)
        ]
    )


def by_margin(lessons, threshold):
    return [(lesson.state.leader or 0) if lesson.state.margin > threshold else None for lesson in lessons]


def by_backbone(lessons, costs, source, adapter=None):
    model = LocalModel(source, adapter=adapter)
    plans = asyncio.run(BackbonePolicy(model).plan_all([lesson.state for lesson in lessons], costs.defer))
    model.close()
    return [None if plan.gain > costs.defer else plan.take for plan in plans]


def balanced(lessons):
    """As many of each vote margin. Few teams are split, and those states are the ones that teach asking."""
    margins = {}
    for lesson in lessons:
        margins.setdefault(lesson.state.margin, []).append(lesson)
    return [lesson for alike in margins.values() for lesson in alike[:PER_MARGIN]]


def compare(training, held_out, costs, arguments):
    groups = [group for lesson in balanced(training) for group in groups_from(lesson, costs)]
    with tempfile.TemporaryDirectory() as folder:
        recipe = Recipe(epochs=arguments.epochs, seed=arguments.seed)
        train_adapter(arguments.model, groups, [], Path(folder), recipe=recipe)
        policies = {"trained": by_backbone(held_out, costs, arguments.model, Path(folder))}
    if not arguments.skip_untrained:
        policies["untrained"] = by_backbone(held_out, costs, arguments.model)
    threshold = max((-1, 0, 0.5, 1), key=lambda t: rewards(training, by_margin(training, t), costs).mean())
    policies |= {
        "always DEFER": [None] * len(held_out),
        "always EVAL the vote's winner": by_margin(held_out, -1),
        **{f"always EVAL agent {agent + 1}": [agent] * len(held_out) for agent in range(3)},
        "vote margin, threshold fitted on the training rows": by_margin(held_out, threshold),
    }
    print(f"\nC_defer {costs.defer}: {len(groups)} groups, {len(held_out)} held-out rows\n")
    print("| policy | reward | deferred | trained less this, 95% interval |\n| --- | --- | --- | --- |")
    for name, choices in policies.items():
        earned = rewards(held_out, choices, costs)
        lead = rewards(held_out, policies["trained"], costs) - earned
        interval = f"{lead.mean():+.3f} ± {1.96 * lead.std(ddof=1) / len(lead) ** 0.5:.3f}"
        print(f"| {name} | {earned.mean():.3f} | {choices.count(None) / len(choices):.1%} | {interval} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--costs", type=float, nargs="+", default=[0.2, 0.8], help="one adapter for each")
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--skip-untrained", action="store_true")
    arguments = parser.parse_args()
    rows = read_rows(arguments.data / "recorded" / "gsm8k.jsonl.gz")
    random.Random(0).shuffle(rows)
    lessons = [asyncio.run(lesson_from(row)) for row in rows[: TRAINING + HELD_OUT]]
    for cost in arguments.costs:
        compare(lessons[:TRAINING], lessons[TRAINING:], Costs(defer=cost), arguments)
