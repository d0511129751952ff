"""Giving the team's own answer to the episodes that wait on a ticket."""

import time

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from handraise.episode.episode import Episode
from handraise.policy.base import Plan
from handraise.policy.gate import Ranking
from handraise.questions.types import Reason
from handraise.service.asking.outcomes import follow
from handraise.store import episodes, questions, tickets
from handraise.store.database import Database
from handraise.store.leases import is_held
from handraise.team.running.batch import EPISODE, Batch
from handraise.team.running.job import Job, Snapshot
from handraise.team.running.sitting import settle


def sure_of(
    job: Job, snapshot: Snapshot, batch: str, leads: list[Episode], margin: float
) -> NDArray[np.bool_]:
    """Calibrate these episodes' verdicts, and say which need no person.

    Under a target each must meet it alone at its worst, so releasing it cannot spoil the ledger. Otherwise
    asking must gain less than `margin` times its price.
    """
    aim, verdicts = job.terms.aim, [episode.plan or Plan() for episode in leads]
    calibration = job.calibration(snapshot.learned, batch)
    ranking = Ranking(verdicts, [1] * len(leads), calibration, np.random.default_rng(0))
    if aim.target_accuracy:
        sure = ranking.worst_case() <= 1 - aim.target_accuracy
    else:
        prices = np.array([min(aim.cost, episode.price or aim.cost) for episode in leads])
        sure = (ranking.gain <= prices) & (ranking.expert - ranking.confidence <= margin * prices)
    sure &= np.array([episode.taken is not None for episode in leads])
    doubts = ranking.doubts(np.flatnonzero(sure))
    for episode, confidence, doubt in zip(leads, ranking.confidence.tolist(), doubts.tolist(), strict=True):
        episode.confidence, episode.doubt = confidence, max(doubt, 0.0)
    return sure


def waiting_on(connection: Connection, database: Database, lead: Episode) -> Batch | None:
    """The episodes that wait on the lead's open ticket. None while a worker has one of the question's."""
    question = lead.state.question
    unfinished = episodes.unfinished(connection, question.key)
    if any(is_held(connection, lease) for lease in {row.lease for row in unfinished}):
        return None
    ticket = tickets.existing(connection, [question.key]).get(question.key)
    settled = ticket is None or ticket.closed is not None or questions.answer_to(connection, question)
    waiting = [EPISODE.validate_json(row.body) for row in unfinished if row.stage == "waiting"]
    if settled or any(episode.state.question.kind != question.kind for episode in waiting):
        waiting = []
    return Batch(database, "", "", waiting)


def release(connection: Connection, waiting: Batch, lead: Episode, reason: Reason) -> None:
    """Answer them with the lead's verdict, and withdraw the ticket unless it is an audit.

    They keep the ticket's id, so an answer that comes after all is still their result.
    """
    for episode in waiting.episodes:
        follow(episode, lead)
        episode.error = None
        settle(waiting, episode, reason)
    waiting.save(connection)
    if waiting.episodes and reason != "audit":
        tickets.change(connection, tickets.ticket_id(lead.state.question.key), closed=time.time())
