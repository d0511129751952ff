"""How well the value policy picks the questions for the expert, beside the baselines, by cross-validation.

    python benchmarks/deferral.py DATA [SET ...] [--development]

DATA/recorded holds replies from WildEval/ZeroEval (gsm8k, math5), TIGER-AI-Lab/MMLU-Pro and lm-sys/RouteLLM,
all Apache-2.0. A strong model stands in for the expert. Every third row is for development: cues and
settings are chosen with --development, which reads no other row. "Untouched" figures leave those rows out.
"""

import argparse
import asyncio
import gzip
import json
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from handraise.evaluation.metrics import apgr, calibration_error, cpt, deferral_curve
from handraise.kinds.registry import builtin_kinds
from handraise.learning.lesson import Lesson
from handraise.learning.value import fit_value
from handraise.models.encoder import Encoder
from handraise.models.recorded import RecordedModel
from handraise.policy.cues import CUE_GROUPS
from handraise.policy.features import evidence
from handraise.policy.state import Seat, State
from handraise.policy.value import ValuePolicy
from handraise.questions.reading import rows_from
from handraise.run.agents import Agents

SETS = ["routellm-gsm8k", "gsm8k", "math5", "mmlu-pro"]
FOLDS, BUDGET, AUDITS, DRAWS = 10, 0.2, 0.1, 20
KINDS = builtin_kinds()


@dataclass(frozen=True)
class Case:
    agents: Agents
    lesson: Lesson
    """The whole first round, graded by gold."""
    agrees: tuple[bool, ...]
    """Whether each draft agrees with the expert."""
    published: list[bool] | None
    untouched: bool

    def right(self, state, take):
        return take is not None and self.lesson.right[state.drafts[take].agent]


async def load(data, name, development):
    with gzip.open(data / "recorded" / f"{name}.jsonl.gz", "rt", encoding="utf-8") as lines:
        records = [json.loads(line) for line in lines][:: 3 if development else 1]
    rows = rows_from(records)
    embeddings = Encoder().encode([row.question.text for row in rows])
    return [
        await play(row, embedding, record.get("published_verdicts"), not development and place % 3 > 0)
        for place, (row, embedding, record) in enumerate(zip(rows, embeddings, records, strict=True))
    ]


async def play(row, embedding, published, untouched):
    question, kind = row.question, KINDS[row.question.kind]
    agents = Agents([RecordedModel(draft) for draft in row.drafts], kind)
    state = State(question, tuple(Seat(member.name, 1) for member in agents.members), 3, embedding=embedding)
    state = await agents.step(state, state.create())
    expert = kind.extract_trusted(row.expert, question) if row.expert else None
    answers = [draft.answer for draft in state.drafts]
    *right, expert_right = (a is not None and kind.grade(a, row.gold, question) for a in [*answers, expert])
    agrees = tuple(None not in (a, expert) and kind.same(expert, a, question) for a in answers)
    return Case(agents, Lesson(state, tuple(right), True, expert_right), agrees, published, untouched)


def as_published(case):
    *right, expert = case.published
    return replace(case, lesson=replace(case.lesson, right=tuple(right), expert_right=expert))


def curve(cases, urgency, team):
    return deferral_curve(urgency, team, [case.lesson.expert_right for case in cases])


def apgr_and_cpt(cases, urgency, team):
    weak = np.mean([case.lesson.right for case in cases])
    strong = np.mean([case.lesson.expert_right for case in cases])
    accuracies = curve(cases, urgency, team)
    return apgr(accuracies, weak, strong), cpt(accuracies, weak, strong)


def by_margin(cases):
    states = [case.lesson.state for case in cases]
    team = [case.right(state, state.leader) for case, state in zip(cases, states, strict=True)]
    return np.array([-state.margin for state in states]), np.array(team)


def by_plans(cases, states, plans):
    team = [case.right(state, plan.take) for case, state, plan in zip(cases, states, plans, strict=True)]
    return np.array([plan.gain for plan in plans]), np.array(team)


def by_cues(cases, team, folds):
    """Logistic regression for the vote's winner, on HILA's cues, who backs it, and the policy's text cues."""

    def cues(state):
        leader, read = state.leader or 0, evidence(state)
        found = read.drafts[leader] | read.problem
        found |= {draft.member: draft.group == state.drafts[leader].group for draft in state.drafts}
        for group in CUE_GROUPS.values():
            found |= group(state, leader)
        return found

    model = make_pipeline(StandardScaler(), LogisticRegression(C=0.03, max_iter=1000))
    table = DictVectorizer(sparse=False).fit_transform(cues(case.lesson.state) for case in cases)
    return cross_val_predict(model, table, team, cv=PredefinedSplit(folds), method="predict_proba")[:, 0]


async def episode(case, policy, price):
    state = case.lesson.state.after(0)
    while (plan := await policy.plan(state, price)).moves:
        state = await case.agents.step(state, plan.moves)
    return state, plan


def pick(items, chosen):
    return [item for item, keep in zip(items, chosen, strict=True) if keep]


async def cross_validate(name, cases):
    folds = np.random.default_rng(0).permutation(len(cases)) % FOLDS
    lessons, states = [case.lesson for case in cases], [case.lesson.state for case in cases]
    fitted = [ValuePolicy(fit_value(pick(lessons, folds != fold))[0]) for fold in range(FOLDS)]
    plans, times = [], []
    for state, fold in zip(states, folds, strict=True):
        unread, start = replace(state), time.process_time()
        plans.append(await fitted[fold].plan(unread, 0.3))
        times.append(1000 * (time.process_time() - start))
    margin, vote = by_margin(cases)
    gain, team = by_plans(cases, states, plans)
    best = np.array([any(lesson.right) for lesson in lessons])
    methods = {
        "random": (np.zeros(len(cases)), vote),
        "vote margin": (margin, vote),
        "logistic regression on cues": (by_cues(cases, vote, folds), vote),
        "value policy": (gain, team),
        "oracle, asking only": (np.array([lesson.expert_right for lesson in lessons], float) - vote, vote),
        "oracle, picking drafts too": (np.array([x.expert_right for x in lessons], float) - best, best),
    }
    # The price that spends the budget is found from the gains, with no grades.
    price = max(0.0, np.quantile(gain, 1 - BUDGET))
    played = [await episode(case, fitted[fold], price) for case, fold in zip(cases, folds, strict=True)]
    frugal = by_plans(cases, *zip(*played, strict=True))
    drafts = np.array([len(state.drafts) for state, _ in played])
    confidence = np.array([plan.confidence for plan in plans])

    for part, rows in (
        ("all", np.ones(len(cases), bool)),
        ("untouched", np.array([c.untouched for c in cases])),
    ):
        if not rows.any():
            continue
        some, asked = pick(cases, rows), int(BUDGET * rows.sum())
        print(f"\n{name}, {part} rows ({rows.sum()})")
        print(f"{'':30}   APGR  CPT(50%)  accuracy at {BUDGET:.0%}  drafts")
        for method, (urgency, right) in {**methods, "value policy, drafting at need": frugal}.items():
            area, half = apgr_and_cpt(some, urgency[rows], right[rows])
            accuracy = curve(some, urgency[rows], right[rows])[asked]
            used = drafts[rows].mean() if right is frugal[1] else len(states[0].seats)
            print(f"{method:30}{area:7.4f}{half:9.1%}{accuracy:17.2%}{used:8.2f}")
        stated, dice = confidence[rows], np.random.default_rng(0)
        perfect = [calibration_error(stated, dice.random(len(stated)) < stated) for _ in range(1000)]
        print(
            f"calibration error {calibration_error(stated, team[rows]):.3f}; "
            f"a perfectly calibrated model stays under {np.quantile(perfect, 0.95):.3f} in 95% of draws"
        )
    median, slowest = np.quantile(times, [0.5, 0.99])
    print(f"one decision: median {median:.1f} ms of CPU, 99th percentile {slowest:.1f}")


async def little_history(cases, size, seed):
    """The lead in APGR over vote margin after live use: split votes and a few audits, with no gold."""
    dice, lessons = np.random.default_rng(seed), []
    order = dice.permutation(len(cases))
    stream, test = order[: len(order) // 2], [cases[i] for i in order[len(order) // 2 :][:1000]]
    for case in (cases[i] for i in stream):
        probability = AUDITS if case.lesson.state.margin == 1 else 1.0
        if dice.random() < probability:
            lessons.append(Lesson(case.lesson.state, case.agrees, probability=probability))
    if len(lessons) < size:
        return np.nan
    states = [case.lesson.state for case in test]
    plans = await ValuePolicy(fit_value(lessons[:size])[0]).plan_all(states, 0.3)
    return apgr_and_cpt(test, *by_plans(test, states, plans))[0] - apgr_and_cpt(test, *by_margin(test))[0]


async def report(name, cases):
    if cases[0].published:
        await cross_validate(f"{name} by the published verdicts", [as_published(case) for case in cases])
    await cross_validate(name, cases)
    for size in (0, 10, 30, 100):
        leads = np.array([await little_history(cases, size, seed) for seed in range(DRAWS)])
        if not np.isnan(leads).any():
            print(
                f"{size:3} biased lessons: APGR {leads.mean():+.3f} beside vote margin, "
                f"worst {leads.min():+.3f}, behind in {(leads < -1e-9).sum()} of {DRAWS} draws"
            )


async def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", help=f"any of {', '.join(SETS)}; all by default")
    parser.add_argument("--development", action="store_true", help="use only the development rows")
    arguments = parser.parse_args()
    for name in arguments.sets or SETS:
        await report(name, await load(arguments.data, name, arguments.development))


if __name__ == "__main__":
    asyncio.run(main())
