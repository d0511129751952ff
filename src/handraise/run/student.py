"""The student's seat. Its draft is free, so it is written again whenever the student has learned."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import TYPE_CHECKING

import numpy as np

from handraise.kinds.base import Kind
from handraise.learning.learner import Snapshot
from handraise.models.conversation import brief
from handraise.policy.state import Draft, Move, Seat, State
from handraise.questions.types import Question
from handraise.run.agents import group_of

if TYPE_CHECKING:
    from handraise.learning.memory.student import Guess, Pool

STUDENT = Seat("student", tries=1, free=True)
OPENING_WORDS = 4
FIRST_STEP = ((Move(0, "create", 0),),)


def text_for_student(question: Question) -> str:
    return brief(question).full_text


def pool_of(states: Iterable[State]) -> "Pool | None":
    """A file's questions, since the student learns from the unanswered ones too."""
    from handraise.learning.memory.student import Pool

    vectors = {
        text_for_student(state.question): state.embedding for state in states if STUDENT in state.seats
    }
    return Pool(list(vectors), np.array(list(vectors.values()))) if len(vectors) > 1 else None


def with_guesses(states: Sequence[State], snapshot: Snapshot, pool: "Pool | None" = None) -> list[State]:
    """The states with the student's present guesses, where it has a seat."""
    renewed, student = list(states), snapshot.student
    if not (seated := [i for i, state in enumerate(states) if state.seats and state.seats[0].free]):
        return renewed
    texts = [text_for_student(states[i].question) for i in seated]
    guesses: Sequence[Guess | None] = [None] * len(seated)
    if student and pool:
        guesses = student.guess_pool([pool.row_of[text] for text in texts])
    elif student:
        guesses = student.guess(texts, np.array([states[i].embedding for i in seated]))
    if student:
        guesses = _checked_against_openings(guesses, [states[i].question for i in seated], snapshot)
    kind = snapshot.kind(states[seated[0]].question)
    for i, guess in zip(seated, guesses, strict=True):
        renewed[i] = with_guess(states[i], guess, kind)
    return renewed


def _checked_against_openings(
    guesses: "Sequence[Guess | None]", asked: Sequence[Question], snapshot: Snapshot
) -> "list[Guess | None]":
    """A long quotation or earlier turns can outweigh the new request, which a message begins with.

    So where the opening alone likely means another label, that is the guess, and a very doubtful one.
    """
    assert snapshot.student
    openings = {
        i: text
        for i, each in enumerate(asked)
        if (text := _opening(each.text)) != text_for_student(each).strip()
    }
    checked, texts = list(guesses), list(openings.values())
    alone = snapshot.student.guess(texts, np.array(snapshot.embeddings.of_texts(texts))) if texts else []
    for i, other in zip(openings, alone, strict=True):
        if (guess := checked[i]) and guess.label != other.label and other.confidence >= 0.5:
            checked[i] = replace(other, confidence=other.confidence / 10)
    return checked


def _opening(text: str) -> str:
    """The first lines, as far as they are more than a greeting."""
    lines = text.strip().splitlines(keepends=True)
    words = accumulate(len(line.split()) for line in lines)
    enough = next((count for count, total in enumerate(words, 1) if total >= OPENING_WORDS), len(lines))
    return "".join(lines[:enough]).strip()


def with_guess(state: State, guess: "Guess | None", kind: Kind) -> State:
    """The state with this guess as its first draft. A student that knows no label yet has none."""
    if guess is None or not guess.label:
        drafts = [Draft(0, STUDENT.member, "", None, None)]
    else:
        drafts = [Draft(0, STUDENT.member, guess.label, guess.label, 0, confidence=guess.confidence)]
    for draft in state.drafts[1:]:
        drafts.append(replace(draft, group=group_of(draft.answer, drafts, kind, state.question)))
    history = state.history or FIRST_STEP
    return State(
        state.question, state.seats, state.rounds, tuple(drafts), history, state.tokens, state.embedding
    )
