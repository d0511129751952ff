"""A long list of labels is most of a prompt, so a model is first shown only those that could be right."""

from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import replace

import numpy as np

from handraise.kinds.base import Kind
from handraise.kinds.label import Label
from handraise.learning.learner import Snapshot
from handraise.learning.tasks import task_of
from handraise.models.base import Reply
from handraise.policy.state import State
from handraise.questions.conversation import brief
from handraise.questions.types import Question
from handraise.run.prompts import Solved

NONE_OF_THESE = "none of these"
FEWEST_LEFT_OUT = 15
"""With fewer, the saving would not pay for the second calls."""


def shortlist(snapshot: Snapshot, state: State, solved: Sequence[Solved]) -> Sequence[str]:
    """The labels to show, or none for the whole list. Their order is the list's, so it hints at nothing."""
    question, task = state.question, task_of(state.question)
    student, labels = snapshot.students.get(task), snapshot.kind(question).allowed(question)
    if student is None or state.embedding is None or len(labels) <= FEWEST_LEFT_OUT:
        return ()
    if task in snapshot.own and question.key in snapshot.own[task].solved:
        return ()  # when the team practises on past answers, the list would give them away
    unlikely = student.ruled_out(brief(question).full_text, np.asarray(state.embedding))
    in_view = {*(case.answer for case in solved), *(draft.answer for draft in state.drafts)}
    return shorter(labels, unlikely - in_view)


def shorter(labels: Sequence[str], unlikely: Collection[str]) -> Sequence[str]:
    """The other labels, or none if that would not halve the list."""
    shown = [label for label in labels if label not in unlikely]
    return shown if len(labels) - len(shown) >= max(FEWEST_LEFT_OUT, len(shown)) else ()


async def reply_from(
    labels: Sequence[str], kind: Kind, question: Question, ask: Callable[[Kind], Awaitable[Reply]]
) -> Reply:
    """If the model takes none of these labels, it is asked again with all of the `kind`'s."""
    offered = Label([*labels, NONE_OF_THESE])
    first = await ask(offered)
    is_declined = offered.extract(first.text, question) == offered.known(NONE_OF_THESE)
    if not is_declined and kind.extract(first.text, question, cut_off=first.cut_off):
        return first
    second = await ask(kind)
    return replace(
        second,
        prompt_tokens=first.prompt_tokens + second.prompt_tokens,
        completion_tokens=first.completion_tokens + second.completion_tokens,
    )
