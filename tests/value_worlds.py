"""Simulated teams whose true chances are known, for the value policy's tests."""

import asyncio
import random
from dataclasses import replace

from handraise.learning.lesson import Lesson
from handraise.policy.state import Draft, Move, Seat, State
from handraise.questions.types import Question

STUDENT = Seat("student", 1, free=True)


def start(*seats, question=None):
    seats = tuple(Seat(seat, 3) if isinstance(seat, str) else seat for seat in seats)
    return State(question or Question("Which?"), seats, rounds=3)


def drafted(state, agent, answer, **fields):
    """The state after one more draft. An answer is a number, which is also its group."""
    draft = Draft(
        agent,
        state.seats[agent].member,
        fields.pop("text", "I worked it out."),
        None if answer is None else "answer",
        answer,
        revision=agent in state.standing,
    )
    step = (Move(agent, "create", len(state.drafts)),)
    return replace(state, drafts=(*state.drafts, replace(draft, **fields)), history=(*state.history, step))


def voted(*answers, seats=None):
    state = start(*(seats or "abcde"[: len(answers)]))
    for agent, answer in enumerate(answers):
        state = drafted(state, agent, answer)
    return state


def graded(state, **fields):
    """The right answer is always 0."""
    return Lesson(state, tuple(draft.group == 0 for draft in state.drafts), **fields)


def guess(dice, skill):
    return 0 if dice.random() < skill else dice.randint(1, 8)


def team_lessons(count, skills, seed=0, **fields):
    dice = random.Random(seed)
    return [graded(voted(*(guess(dice, skill) for skill in skills)), **fields) for _ in range(count)]


def student_lessons(count, models=(), truth=lambda stated: stated, seed=0):
    """A student states a confidence and is right with chance `truth` of it; then each model drafts."""
    dice, lessons = random.Random(seed), []
    for _ in range(count):
        stated = dice.uniform(0.2, 0.99)
        state = start(STUDENT, *"abc"[: len(models)])
        state = drafted(state, 0, guess(dice, truth(stated)), confidence=stated)
        for agent, skill in enumerate(models, 1):
            state = drafted(state, agent, guess(dice, skill))
        lessons.append(graded(state))
    return lessons


def plan(policy, state, price=0.3):
    return asyncio.run(policy.plan(state, price))
