"""The papers' equations at values worked by hand, and the page that maps them to the code."""

import ast
import asyncio
import math
import re
from dataclasses import replace

import numpy as np
import pytest
from advice_shop import playing
from manual import ROOT, text_of
from scripted import Scripted, prompt_of, saying

from handraise import Advice, Question, Reply, State, Team
from handraise.advice.loop import loss
from handraise.advice.measuring import self_judged
from handraise.advice.person import PersonModel
from handraise.advice.person.curve import Curve
from handraise.advice.person.showing import fit_showings
from handraise.advice.roles import Roles
from handraise.advice.types import Check, Trial
from handraise.kinds.number import Number
from handraise.policy.cues import CUE_GROUPS
from handraise.policy.rewards import Costs
from handraise.policy.state import Seat
from handraise.run.agents import Agents

PAGE = text_of("papers.md")


def sigmoid(x):
    return 1 / (1 + math.exp(-x))


def defined(nodes, within=""):
    for node in nodes:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield within + node.name
        if isinstance(node, ast.ClassDef):
            yield from defined(node.body, f"{node.name}.")


def test_every_function_and_test_on_the_page_exists():
    """A cell is a link to a file, whose text is a name in it."""
    link = r"\[`([\w.]+)`\]\((\.\./[\w/]+\.py)\)"
    rows = [line for line in PAGE.splitlines() if "](../src/" in line or "](../tests/" in line]
    assert rows and [row for row in rows if not re.search(rf"\]\(\.\./src/.*\| {link} \|$", row)] == []
    names = {
        path: [*defined(ast.parse((ROOT / "docs" / path).read_text()).body)]
        for _, path in re.findall(link, PAGE)
    }
    assert [(name, path) for name, path in re.findall(link, PAGE) if name not in names[path]] == []


def played(*rounds):
    """Three agents, who give these replies in each round."""
    agents = Agents([saying(*replies) for replies in zip(*rounds, strict=True)], Number())
    state = State(Question("How many?"), (Seat("scripted", 3),) * 3, 3)
    for _ in rounds:
        state = asyncio.run(agents.step(state, state.create()))
    return state


def test_three_agents_draft_at_the_papers_temperature_for_three_rounds():
    model = Scripted(lambda request, _: request.allowed[0] if request.score else "#### 1")
    result = Team(model, kind="number", protocol="paper", policy="backbone", encoder="none").ask("How many?")
    assert [request.temperature for request in model.requests if not request.score] == [0.7] * 3
    moves = [(event["step"], event["action"]) for event in result.trace() if event["event"] == "move"]
    assert moves == [(1, "create")] * 3 + [(2, "eval")] * 3 + [(3, "eval")] * 3


def test_the_rewards():
    rewards = [Costs().reward(action, right) for action in ("eval", "create", "defer") for right in (1, 0)]
    assert rewards == pytest.approx([1, 0, 0.97, -0.03, 0.7, -0.3])


@pytest.mark.parametrize(("last", "winner"), [("1 2 2", "2"), ("3 2 1", "3"), ("? ? 4", "4")])
def test_the_vote_is_over_the_last_round(last, winner):
    state = played(["9", "9", "9"], last.split())
    assert state.drafts[state.leader].answer == winner


def test_the_cues():
    def cues(state, agent):
        return [[*group(state, state.standing[agent]).values()] for group in CUE_GROUPS.values()]

    first = ["5", "7", Reply("Let me see", cut_off=True)]
    assert cues(played(first), 2) == [[0, 2, 0], [False, False, False], [2, True, True]]
    assert cues(played(first, ["7", "7", "6"]), 0) == [[2, 2, 0.33], [True, True, True], [1, False, True]]
    assert cues(played(first, ["7", "7", "7"]), 1) == [[3, 1, 1], [True, True, False], [1, False, False]]


def test_the_inner_loss():
    torch = pytest.importorskip("torch")
    from handraise.learning.weights.losses import inner_loss

    policy, reference, rewards = torch.tensor([[0.5, 0.25, 0.25], [0.25, 0.25, 0.5], [1, 0.1, 0.7]])
    gain = 0.5 * 0.4 + 0.25 * -0.5 + 0.25 * 0.1  # the mean reward is 0.6
    kl, entropy = 0.25 * math.log(2), 1.5 * math.log(2)
    found = inner_loss(policy.log() + 3, reference.log(), rewards)
    assert found.item() == pytest.approx(-gain + 0.02 * kl - 0.001 * entropy, abs=1e-6)


def test_the_demonstration_loss():
    torch = pytest.importorskip("torch")
    from handraise.learning.weights.losses import sft_loss

    chances = torch.tensor([[0.5, 0.5], [0.25, 0.75]])
    assert sft_loss(chances.log(), torch.tensor([1, 0])).item() == pytest.approx(math.log(8))


def test_the_temperatures_of_actor_evaluator_and_reflection():
    model = playing("Bar A")
    Team(model, encoder="none", expert="none").advise("a bar", require="quiet", method="paper")
    assert [request.temperature for request in model.requests[:4]] == [1, 0, 0, 1]


def test_the_actor_sees_its_last_three_trials_and_their_reflections():
    trials = [Trial(f"Bar {n}", None, False, (), 0, 0, 0, 0, reflection=f"Advice {n}") for n in range(5)]
    roles = Roles([model := saying("Bar 5. Confidence: 80%")], Question("a bar"), "", None, 0)
    [proposal] = asyncio.run(roles.act("a bar", (), (), trials, (), 1))
    assert re.findall(r"Bar (\d) Advice \1", prompt_of(model.requests[0])) == ["2", "3", "4"]
    assert (proposal.text, proposal.confidence) == ("Bar 5.", 0.8)


@pytest.mark.parametrize(("score", "right"), [(0.69, False), (0.7, True)])
def test_the_evaluator_takes_advice_for_right_from_seven_tenths(score, right):
    model = playing("Bar A", Reply("Yes", probabilities={"Yes": score, "No": 1 - score}))
    advice = Team(model, encoder="none", expert="none").advise("a bar", method="paper")
    assert {trial.right for trial in advice.trials} == {right}


def test_the_shown_confidence():
    person = replace(PersonModel.shipped(), alpha=0.5, beta=0.2)
    assert person.shown_confidence(0.8, True) == pytest.approx(sigmoid(0.5 * math.log(4) + 0.2))
    assert person.shown_confidence(0.8, False) == pytest.approx(sigmoid(-(0.5 * math.log(4) + 0.2)))


def test_alpha_and_beta_minimise_the_persons_loss():
    """Advice that is right three times in four should be accepted so often: 8(g − 0.75) = log 3."""
    curve = Curve([[[1], [0], [0]]], [[0]], [], 0.5, 1)
    best = fit_showings(curve, np.full(4, 0.6), np.ones(4), np.array([1, 1, 1, 0]))["unbounded"]
    assert sigmoid(best.alpha * math.log(1.5) + best.beta) == pytest.approx(0.75 + math.log(3) / 8, abs=0.002)
    assert best.loss == pytest.approx(-0.75 * math.log(0.75) - 0.25 * math.log(0.25), abs=1e-4)


def test_acceptance_reads_confidence_agreement_and_their_product():
    """The confidence is rescaled, so that 0.875 is read as 1."""
    person = replace(PersonModel.shipped(), curve=Curve([[[0.5], [2], [0.25]]], [[1.5]], [], 0.5, 1))
    assert person.acceptance(0.875, True) == pytest.approx(sigmoid(0.5 + 2 + 0.25 + 1.5))
    assert person.acceptance(0.875, False) == pytest.approx(sigmoid(0.5 - 2 - 0.25 + 1.5))


def test_the_persons_loss():
    assert (loss(0.8, True), loss(0.8, False)) == pytest.approx((-math.log(0.8), -math.log(0.2)))


@pytest.mark.parametrize(
    ("right", "agrees", "acceptance", "success"),
    [(True, True, 0.51, 1), (True, True, 0.5, 0), (True, False, 0.9, 0), (False, True, 0.9, 0)],
)
def test_success_is_right_agreeing_and_likely_accepted(right, agrees, acceptance, success):
    checks = (Check("quiet", False, agrees),)
    trial = Trial("Bar A", None, right, checks, 0.9, 0.9, acceptance, 0)
    advice = Advice(
        "recommended", recommendation="Bar A", constraints=checks, acceptance=acceptance, trials=(trial,)
    )
    assert self_judged([advice])["success"] == success
