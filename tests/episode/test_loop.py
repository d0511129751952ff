import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import Person, Scripted, plain_team, prompt_of, saying

from handraise import Move, Plan, Policy, Question, Reply, State
from handraise.kinds.number import Number
from handraise.policy.base import Odds, options
from handraise.policy.paper import PaperProtocol
from handraise.policy.state import STATE, Seat
from handraise.run.agents import Agents


class Acting(Policy):
    """Under the paper's protocol, each agent does what `act(state, agent)` says."""

    name = "acting"

    def __init__(self, act):
        self.act = act

    async def plan(self, state, price):
        raise AssertionError("the paper's protocol asks each agent")

    async def weigh(self, state, agent, price):
        return Odds({self.act(state, agent): 1.0})


def keep(state, agent):
    return Move(agent, "eval", state.standing[agent])


def test_agreement_is_taken_and_a_split_is_asked_once_with_the_drafts_in_view():
    expert = Person("#### 9")
    sure = plain_team(saying("#### 4"), expert=expert).ask("2+2?")
    assert (sure.answer, sure.source, sure.reason, sure.expert_calls, sure.tokens) == (
        "4",
        "team",
        "sure",
        0,
        45,
    )
    split = plain_team(saying("#### 8", "#### 7", "#### 7"), expert=expert).ask("4+5?")
    assert (split.answer, split.source, split.reason, split.expert_calls) == ("9", "expert", "unsure", 1)
    assert [[draft.answer for draft in ticket.drafts] for ticket in expert.tickets] == [["7", "8"]]


def test_drafts_without_an_answer_never_agree():
    result = plain_team(saying("I cannot tell.")).ask("2+2?")
    assert (result.status, result.provisional) == ("waiting", None)
    result = plain_team(saying("I cannot tell."), expert="none").ask("3+3?")
    assert result.status == "failed" and "no answer found" in result.error


def test_every_sample_has_its_own_seed():
    model = saying("#### 1")
    plain_team(model).run(["a?", "b?"])
    assert len({request.seed for request in model.requests}) == 6


def test_gold_and_the_stored_answer_reach_no_model():
    model = saying("#### 1", "#### 2")
    plain_team(model, expert="stored").run([{"question": "q?", "gold": "777", "expert": "888"}])
    assert model.requests and not any(
        "777" in repr(r.messages) + repr(r.question) or "888" in prompt_of(r) for r in model.requests
    )


def test_rounds_are_simultaneous_and_the_hint_is_for_the_first():
    model = Scripted(lambda request, n: f"#### {100 + n}")
    team = plain_team(model, protocol="paper", policy=Acting(lambda state, agent: Move(agent, "create")))
    team.ask("q?", hint="try doubling")
    prompts = [prompt_of(request) for request in model.requests]
    assert ["try doubling" in prompt for prompt in prompts] == [True] * 3 + [False] * 6
    for number, prompt in enumerate(prompts):
        last_round = range(100 + number // 3 * 3 - 3, 100 + number // 3 * 3) if number >= 3 else []
        assert [n for n in range(100, 109) if f"#### {n}" in prompt] == list(last_round)


def test_endorsements_read_the_finished_round():
    rotate = Acting(lambda state, agent: Move(agent, "eval", state.standing[(agent + 1) % 3]))
    result = plain_team(saying("#### 1", "#### 2", "#### 3"), protocol="paper", policy=rotate, rounds=2).ask(
        "q?"
    )
    assert [event["answer"] for event in result.trace() if event.get("step") == 2] == ["2", "3", "1"]


@pytest.mark.parametrize(("deferring", "answer", "source"), [({0}, "1", "team"), ({0, 1}, "9", "expert")])
def test_under_the_papers_protocol_agents_share_one_answer_and_the_vote_decides(deferring, answer, source):
    policy = Acting(lambda state, agent: Move(agent, "defer") if agent in deferring else keep(state, agent))
    expert = Person("9")
    result = plain_team(saying("#### 1"), protocol="paper", policy=policy, expert=expert).ask("q?")
    assert (result.answer, result.source, result.expert_calls, len(expert.tickets)) == (answer, source, 1, 1)
    assert max(event.get("step", 0) for event in result.trace()) == 3


def test_a_paper_episode_waits_as_a_row_and_replays_its_rounds_after_a_correction():
    policy, model = Acting(lambda state, agent: Move(agent, "defer")), saying("#### 1")
    [waiting] = plain_team(model, protocol="paper", policy=policy).run(["q?"])
    for answer in ("5", "6"):
        team = plain_team(model, protocol="paper", policy=policy)
        team.inbox.answer(waiting.ticket, answer)
        assert [(r.answer, r.expert_calls) for r in team.run(["q?"])] == [(answer, 1)]
    assert len(model.requests) == 3


@pytest.mark.parametrize(
    ("options", "reason"), [({"expert": "none"}, "no_expert"), ({"budget": 0}, "budget_spent")]
)
def test_a_refused_deferral_keeps_the_agents_own_draft(options, reason):
    policy = Acting(lambda state, agent: Move(agent, "defer"))
    result = plain_team(saying("#### 1"), protocol="paper", policy=policy, **options).ask("q?")
    assert (result.answer, result.reason, result.expert_calls) == ("1", reason, 0)


@pytest.mark.parametrize(
    ("pick", "status", "drafts"), [("EVAL", "answered", 3), ("DEFER", "waiting", 3), ("CREATE", "waiting", 9)]
)
def test_the_backbone_decides_once_for_the_team(pick, status, drafts):
    def script(request, n):
        if not request.score:
            return "#### 1"
        lines = [
            line for line in prompt_of(request).splitlines() if line[:1] in request.allowed and line[1] == "."
        ]
        letter = next((line[0] for line in lines if pick in line), request.allowed[-1])
        return Reply(letter, probabilities={option: float(option == letter) for option in request.allowed})

    model = Scripted(script)
    assert plain_team(model, policy="backbone").ask("q?").status == status
    assert sum(not request.score for request in model.requests) == drafts
    assert sum(request.score for request in model.requests) == drafts // 3


def test_a_policy_that_never_stops_fails_its_question():
    class Restless(Policy):
        name = "restless"

        async def plan(self, state, price):
            return Plan((Move(0, "create"),))

    result = plain_team(saying("#### 1"), policy=Restless()).ask("q?")
    assert result.status == "failed" and "not open" in result.error


@given(st.integers(1, 4), st.integers(1, 4), st.randoms(use_true_random=False))
def test_any_play_ends_after_its_rounds_and_survives_serialisation(agents, rounds, dice):
    policy = PaperProtocol(Acting(lambda state, agent: dice.choice(options(state, agent))))
    model = Scripted(lambda request, n: dice.choice(["#### 1", "#### 2", "no idea"]))
    team = Agents(dict.fromkeys(range(agents), model), Number())

    async def play(state):
        while (plan := await policy.plan(state, 0.3)).moves:
            state = STATE.validate_json(STATE.dump_json(await team.step(state, plan.moves, "3")))
        return state

    state = asyncio.run(play(State(Question("q?"), (Seat("scripted", rounds),) * agents, rounds)))
    assert [len(state.outputs(agent)) for agent in range(agents)] == [rounds] * agents
    assert sum(draft.member == "expert" for draft in state.drafts) <= 1
    assert sum(count for _, count in state.votes()) == sum(
        state.drafts[i].answer is not None for i in state.standing.values()
    )
