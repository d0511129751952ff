import asyncio
import subprocess
import sys
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handraise.kinds.number import Number
from handraise.learning.lesson import Lesson
from handraise.learning.weights import groups_from
from handraise.models.base import Reply
from handraise.policy.backbone import BackbonePolicy, action_prompt
from handraise.policy.base import options
from handraise.policy.rewards import Costs
from handraise.policy.state import Move, Seat, State
from handraise.questions.types import Question
from handraise.run.agents import Agents

COSTS = Costs(defer=0.25, create=0.125)
CREATE = [Move(agent, "create") for agent in range(3)]


class Scripted:
    name = "scripted"

    def __init__(self, texts):
        self.texts, self.requests = iter(texts), []

    async def reply(self, request):
        self.requests.append(request)
        return Reply(next(self.texts))


def lesson(answers, steps, *, rounds=3, text="What is 3 + 4?"):
    """Each agent gives its answers in turn. 7 is right."""
    agents = Agents([Scripted(map(str, each)) for each in answers], Number())
    state = State(Question(text), tuple(Seat("scripted", len(each)) for each in answers), rounds)
    for moves in steps:
        state = asyncio.run(agents.step(state, moves, expert="7"))
    return Lesson(state, tuple(draft.answer == "7" for draft in state.drafts))


def test_each_action_earns_its_own_outcome_less_its_cost():
    first, last = groups_from(lesson([(7, 7), (5, 7), (5, 6)], [CREATE, CREATE]), COSTS)
    assert first.letters == tuple("ABCDE")
    assert first.rewards == (0, 0, 1, 0.875, 0.75)  # by votes; CREATE is agent 1's, who speaks for the 5s
    assert last.rewards == (1, 1, 0, 0.75)  # no tries are left


def test_a_state_is_used_once_all_have_drafted_and_kept_when_all_agree():
    (group,) = groups_from(lesson([(7,), (7,), (7,)], [CREATE[:1], CREATE[1:]]), COSTS)
    assert group.rewards == (1, 1, 1, 0.75)


def test_a_wrong_expert_earns_only_the_cost():
    (group,) = groups_from(replace(lesson([(7,)], [CREATE[:1]]), expert_right=False), COSTS)
    assert group.rewards == (1, -0.25)


def test_a_state_whose_create_was_not_rolled_out_is_skipped():
    assert groups_from(lesson([(7, 7), (5, 7), (5, 7)], [CREATE]), COSTS) == []


def test_create_gets_no_credit_for_a_draft_written_after_the_expert_spoke():
    taught = lesson([(5, 7), (5, 7)], [CREATE[:2], [Move(1, "defer")], CREATE[:1]])
    before, _ = action_prompt(taught.state.after(1), 0, COSTS.defer)
    assert before not in [group.messages for group in groups_from(taught, COSTS)]


def test_a_few_states_are_also_seen_from_another_seat():
    counts = [len(groups_from(lesson([(7,), (5,)], [CREATE[:2]], text=str(i)), COSTS)) for i in range(100)]
    assert set(counts) == {1, 2} and counts.count(2) < 25


@given(st.lists(st.sampled_from([5, 6, 7, "no idea"]), min_size=1, max_size=3))
def test_training_sees_the_prompt_and_all_the_actions_that_inference_does(answers):
    taught = lesson([(each,) for each in answers], [CREATE[: len(answers)]])
    group, model = groups_from(taught, COSTS)[0], Scripted("A")
    asyncio.run(BackbonePolicy(model).plan(taught.state, COSTS.defer))
    assert (model.requests[0].messages, model.requests[0].allowed) == (group.messages, group.letters)
    moves = list(action_prompt(taught.state, 0, COSTS.defer)[1].values())
    assert set(moves) == set(options(taught.state, 0))
    assert (moves[0].draft, moves[-1].action) == (taught.state.leader or 0, "defer")


@pytest.mark.parametrize(("logprob", "word"), [(-0.001, "certain"), (-0.2, "likely"), (-900.0, "doubtful")])
def test_the_prompt_says_how_sure_the_writer_was_unless_cues_are_off(logprob, word):
    state = lesson([(7,)], [CREATE[:1]]).state
    state = replace(state, drafts=(replace(state.drafts[0], logprobs=(logprob,)),))
    assert action_prompt(state, 0, 0.3)[0][-1]["content"].endswith(f"{word}, unanimous")
    assert action_prompt(state, 0, 0.3, cues=())[0][-1]["content"].endswith("cost of 0.30")


def test_a_team_with_more_solutions_than_letters_can_still_defer():
    state = lesson([(i, i) for i in range(30)], [[Move(i, "create") for i in range(30)]]).state
    moves = action_prompt(state, 0, 0.3)[1]
    assert (moves["Y"].action, moves["Z"].action) == ("create", "defer")


def test_the_package_imports_without_torch():
    code = "import sys, handraise.learning.weights; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
