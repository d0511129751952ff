"""Giving the team's own answer to episodes that wait on a ticket: after a hint, a refit or a deadline."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from handraise import clock
from handraise.home import Home
from handraise.learning.learner import Snapshot
from handraise.policy import gate
from handraise.policy.base import Plan
from handraise.questions.types import Question, Reason
from handraise.run.batch import save_episodes
from handraise.run.config import RunConfig
from handraise.run.drafting import plan_again
from handraise.run.episode import EPISODE, Episode
from handraise.run.events import Followed, Outdated, Released
from handraise.run.gates.decisions import rank
from handraise.run.outdated import outdated
from handraise.run.transitions import transition
from handraise.store import episodes, hints, holds, leases, questions, submissions, tickets
from handraise.store.database import Connection, chunks
from handraise.store.episodes import run_of

OVERDUE_AT_ONCE = 60
PAGE = 100
SURER = 0.5
"""A ticket is looked at after every fit, so asking must gain less than this share of its price."""


def assess_alone(
    config: RunConfig, snapshot: Snapshot, leads: Sequence[Episode], margin: float
) -> list[tuple[Episode, bool]]:
    """Each episode with its calibrated confidence, and whether it needs no person."""
    ranking = rank(leads, config, snapshot, np.random.default_rng(0))
    prices = np.array([min(config.aim.cost, episode.price or config.aim.cost) for episode in leads])
    sure = gate.sure_alone(config.aim, ranking, prices, margin) & np.array(
        [e.taken is not None for e in leads]
    )
    doubts = ranking.doubts(np.flatnonzero(sure)).tolist()
    calibrated = [
        replace(
            lead,
            confidence=float(ranking.confidence[i]),
            doubt=max(doubts[i], 0.0),
            must_ask=ranking.must_ask[i],
            chances=ranking.label_chances(i),
            cheapest=ranking.cheapest[i],
        )
        for i, lead in enumerate(leads)
    ]
    return list(zip(calibrated, sure.tolist(), strict=True))


def waiting_on(connection: Connection, question: Question) -> list[Episode] | None:
    """The episodes that wait on the question's open ticket. None while a runner has one of the question's."""
    unfinished = episodes.of_questions(connection, [question.key], "drafting", "held", "waiting")
    if any(leases.is_held(connection, lease) for lease in {row.lease for row in unfinished}):
        return None
    waiting = [EPISODE.validate_json(row.body) for row in unfinished if row.stage == "waiting"]
    is_settled = not tickets.is_open(connection, question.key) or questions.answer_to(connection, question)
    return [] if is_settled or any(episode.question.kind != question.kind for episode in waiting) else waiting


def release(connection: Connection, waiting: Sequence[Episode], lead: Episode, reason: Reason) -> None:
    """Answer them with the lead's verdict, and withdraw the ticket unless it is an audit.

    They keep the ticket's id, so an answer that comes after all is still their result.
    """
    save_episodes(connection, [transition(transition(e, Followed(lead)), Released(reason)) for e in waiting])
    tickets.withdraw(connection, [lead.question.key], lead.taken.answer if lead.taken else None)


def release_overdue(home: Home, deadline: float) -> list[str]:
    """Give out the provisional answers of tickets that are past the deadline. Returns their questions."""
    database = home.database
    with database.read() as connection:
        due = tickets.releasable(connection, clock.now() - deadline, OVERDUE_AT_ONCE)
        leads = [EPISODE.validate_json(row.body) for row in episodes.leads(connection, due).values()]
    if not due:
        return []
    released, stale = [], {lead.question.key for lead in outdated(home, leads)}
    with database.write(locks=tickets.locks_of(*(lead.question for lead in leads))) as connection:
        reasons = tickets.releasable(connection, clock.now() - deadline, OVERDUE_AT_ONCE)
        for key, stored in episodes.leads(
            connection, reasons.keys() & {lead.question.key for lead in leads}
        ).items():
            lead = EPISODE.validate_json(stored.body)
            waiting = waiting_on(connection, lead.question)
            if waiting and key in stale:
                save_episodes(connection, [transition(episode, Outdated()) for episode in waiting])
            elif waiting and lead.taken and not lead.must_ask:
                release(connection, waiting, lead, "audit" if reasons[key] == "audit" else "unsure")
                submissions.mark_overdue(connection, [episode.key for episode in waiting])
                released.append(key)
    return released


async def withdraw_sure(home: Home, config: RunConfig, snapshot: Snapshot) -> AsyncIterator[str]:
    """Withdraw those of a run's tickets that the team has become sure of, and yield their questions."""
    if not config.learns_from_answers:
        return
    with home.database.read() as connection:
        keys = sorted(episodes.open_tickets(connection, config.id))
    for page in chunks(keys, PAGE):
        for lead in await _now_sure(home, config, snapshot, page):
            if await home.write(partial(_withdraw, lead), locks=tickets.locks_of(lead.question)):
                yield lead.question.key
        await asyncio.sleep(0)


async def _now_sure(home: Home, config: RunConfig, snapshot: Snapshot, keys: list[str]) -> list[Episode]:
    with home.database.read() as connection:
        stored = episodes.leads(connection, keys).values()
    own = (row for row in stored if row.stage == "waiting" and run_of(row.batch) == config.id)
    before = leads = [lead for row in own if (lead := EPISODE.validate_json(row.body)).reason != "audit"]
    if not leads:
        return []
    stale = {lead.key for lead in outdated(home, leads)}
    states = [lead.state.undrafted_again() if lead.key in stale else lead.state for lead in leads]
    states = home.prepare(states) if config.embeds else states
    leads = [
        replace(lead, state=state, plan=Plan() if lead.key in stale else lead.plan)
        for lead, state in zip(leads, states, strict=True)
    ]
    if config.learns_policy:
        plans = zip(leads, await plan_again(leads, config, snapshot, config.aim.cost), strict=True)
        leads = [replace(lead, state=state, plan=replace(plan, moves=())) for lead, (state, plan) in plans]
    assessed = zip(assess_alone(config, snapshot, leads, SURER), before, strict=True)
    return [lead for (lead, sure), was in assessed if sure and (lead.confidence or 0) > (was.confidence or 0)]


def _withdraw(lead: Episode, connection: Connection) -> bool:
    """Audits stay, and so do tickets that someone is looking at, has hinted at or has disputed."""
    key = lead.question.key
    ticket = tickets.existing(connection, [key]).get(key)
    is_wanted = (
        hints.of(connection, key) or submissions.referrals(connection, key) or holds.holder(connection, key)
    )
    if (
        ticket is None
        or ticket.reason == "audit"
        or is_wanted
        or not (waiting := waiting_on(connection, lead.question))
    ):
        return False
    release(connection, waiting, lead, "sure")
    return True
