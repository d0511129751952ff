"""The student's seat. Its draft is free, so it is written again whenever the student has learned."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import TYPE_CHECKING

import numpy as np

from handraise.kinds.base import Kind
from handraise.learning.learner import Snapshot
from handraise.learning.tasks import task_of
from handraise.policy.correction import LEAST_UNLISTED
from handraise.policy.state import Draft, Move, Seat, State
from handraise.questions.conversation import brief
from handraise.questions.types import Question
from handraise.run.agents import group_of
from handraise.run.approved import with_choice
from handraise.run.several_requests import checked_for_parts

if TYPE_CHECKING:
    from handraise.learning.memory.student import Guess, Pool, PoolStudent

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
    renewed, by_task = list(states), defaultdict(list)
    for i, state in enumerate(states):
        if state.seats and state.seats[0].free:
            by_task[task_of(state.question)].append(i)
    for task, seated in by_task.items():
        guesses = guesses_of(snapshot.students.get(task), [states[i] for i in seated], snapshot, pool)
        for i, guess in zip(seated, guesses, strict=True):
            renewed[i] = with_first_draft(states[i], guess, snapshot)
    return renewed


def guesses_of(
    student: "PoolStudent | None", states: Sequence[State], snapshot: Snapshot, pool: "Pool | None" = None
) -> "Sequence[Guess | None]":
    if student is None:
        return [None] * len(states)
    texts = [text_for_student(state.question) for state in states]
    if pool:
        guesses = student.guess_pool([pool.row_of[text] for text in texts])
    else:
        guesses = student.guess(texts, np.array([state.embedding for state in states]))
    asked = [state.question for state in states]
    if asked[0].kind == "json":  # its values may stand anywhere, so an opening says nothing against them
        return guesses
    if asked[0].kind == "open":
        guesses = checked_for_parts(student, guesses, [each.text for each in asked], snapshot.embeddings)
    return _checked_against_openings(student, guesses, asked, snapshot)


def _checked_against_openings(
    student: "PoolStudent", guesses: "Sequence[Guess]", asked: Sequence[Question], snapshot: Snapshot
) -> "list[Guess]":
    """A long quotation or earlier turns can outweigh the new request, which a message begins with.

    So where the opening alone likely means another label, that is the guess, and a very doubtful one.
    """
    openings = {
        i: text
        for i, each in enumerate(asked)
        if (text := _opening(each.text)) != text_for_student(each).strip()
    }
    checked, texts = list(guesses), list(openings.values())
    alone = student.guess(texts, np.array(snapshot.embeddings.of_texts(texts))) if texts else []
    for i, other in zip(openings, alone, strict=True):
        if checked[i].label != other.label and other.confidence >= 0.5:
            checked[i] = replace(other, confidence=other.confidence / 10)
    return checked


def _opening(text: str) -> str:
    """The first lines, as far as they are more than a greeting."""
    lines = text.strip().splitlines(keepends=True)
    words = accumulate(len(line.split()) for line in lines)
    enough = next((count for count, total in enumerate(words, 1) if total >= OPENING_WORDS), len(lines))
    return "".join(lines[:enough]).strip()


def with_first_draft(state: State, guess: "Guess | None", snapshot: Snapshot) -> State:
    if state.question.kind == "open":
        return with_choice(replace(state, history=state.history or FIRST_STEP), guess, snapshot)
    return with_guess(state, guess, snapshot.kind(state.question))


def with_guess(state: State, guess: "Guess | None", kind: Kind) -> State:
    """The state with this label as its first draft. A student that knows no label yet has none."""
    history = state.history or FIRST_STEP
    if guess is None or not guess.label:
        drafts = [Draft(0, STUDENT.member, "", None, None)]
    else:
        label, sure = guess.label, guess.confidence
        listed = _probabilities(guess) if state.question.kind == "label" else {}
        drafts = [Draft(0, STUDENT.member, label, label, 0, confidence=sure, probabilities=listed)]
    for draft in state.drafts[1:]:
        drafts.append(replace(draft, group=group_of(draft.answer, drafts, kind, state.question)))
    return State(
        state.question,
        state.seats,
        state.rounds,
        tuple(drafts),
        history,
        state.tokens,
        state.passages,
        state.embedding,
    )


def _probabilities(guess: "Guess") -> dict[str, float]:
    doubt = max(1 - guess.confidence, 10 * LEAST_UNLISTED)
    rivals = {label: doubt * chance for label, chance in zip(guess.shortlist[1:], guess.rivals, strict=False)}
    return {guess.label: 1 - doubt} | rivals
