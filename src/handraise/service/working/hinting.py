"""Another try at a ticket, with its reviewers' hints in view."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from sqlalchemy import Row as Stored

from handraise.episode.episode import Episode
from handraise.errors import InputError
from handraise.policy.margin import by_vote
from handraise.policy.state import State
from handraise.questions.types import Question, Row
from handraise.service.asking.outcomes import follow
from handraise.service.working.releasing import release, sure_of, waiting_on
from handraise.store import hints, questions, submissions, tickets
from handraise.team.home import Home
from handraise.team.running.desk import shown_drafts
from handraise.team.running.job import Job
from handraise.team.wiring import Pipeline

Prepare = Callable[[Question], tuple[Pipeline, Job]]
MOST_DRAFTS = 9
LONGEST_WAIT = 30
"""Seconds for which new drafts wait on a `run` that holds the question, and then go to the ticket alone."""


async def try_hint(home: Home, hint: Stored[Any], prepare: Prepare) -> str:
    """Returns what came of it, as a sentence for the reviewer."""
    question = await asyncio.to_thread(_hinted, home, hint.question)
    pipeline, job = await asyncio.to_thread(prepare, question)
    if not pipeline.roster.members:
        raise InputError("the service has no model that writes drafts; start it with --model")
    row, snapshot = Row("", question), await asyncio.to_thread(job.snapshot)
    vectors = await asyncio.to_thread(home.embeddings.of, [question] * job.terms.embeds)
    seats, _ = pipeline.roster.seat(row, job.terms.student)
    state = State(question, seats, pipeline.settings.rounds, embedding=vectors.get(question.key))
    lead = Episode("", job.consult_student(snapshot, [state])[0], ("", ""))
    agents = pipeline.agents(job, snapshot, row, lead.recalled, attempt=hint.id)
    lead.state = await agents.step(lead.state, lead.state.create(lead.state.undrafted))
    await lead.advance(agents, snapshot.policy, job.terms.aim.cost, None, lambda: None)
    if lead.plan is None or lead.plan.moves:  # under the paper's protocol, a round that would defer
        lead.plan = by_vote(lead.state)
    sure = bool(sure_of(job, snapshot, "", [lead], margin=1)[0])
    for left in reversed(range(2 * LONGEST_WAIT)):
        if outcome := await asyncio.to_thread(_deliver, home, lead, sure, job.terms.paper, last=not left):
            break
        await asyncio.sleep(0.5)
    return outcome


def with_hints(home: Home, question: Question) -> Question:
    """A repeat gets the reviewers' hints too, so that nobody has to send one twice."""
    with home.database.read() as connection:
        given = hints.of(connection, question.key)
    texts = filter(None, [question.hint, *(hint.text for hint in given)])
    return replace(question, hint="\n".join(texts) or None)


def _hinted(home: Home, key: str) -> Question:
    with home.database.read() as connection:
        question, ticket = questions.load(connection, key), tickets.existing(connection, [key])[key]
    return with_hints(home, replace(question, kind=ticket.kind))


def _deliver(home: Home, lead: Episode, sure: bool, paper: bool, last: bool) -> str:
    """Empty if a worker has the question, and there is time to wait for it."""
    key = lead.state.question.key
    with home.database.write() as connection:
        waiting = waiting_on(connection, home.database, lead)
        if waiting is None and not last:
            return ""
        ticket = tickets.existing(connection, [key])[key]
        if ticket.closed is not None:
            return "The ticket was closed while the team worked."
        drafts = {draft["text"]: draft for draft in shown_drafts(lead)}
        drafts |= {draft["text"]: draft for draft in ticket.drafts if draft["text"] not in drafts}
        tickets.change(connection, ticket.id, drafts=list(drafts.values())[:MOST_DRAFTS])
        questions.add_recalls(connection, [(key, solved) for solved in lead.recalled])
        if waiting and waiting.episodes and not paper and lead.taken:
            first = waiting.episodes[0]
            first.state = replace(first.state, tokens=first.state.tokens + lead.state.tokens)
            if sure and not submissions.referrals(connection, key):
                release(connection, waiting, lead, "sure")
                return "With the hint the team was sure, and has answered."
            for episode in waiting.episodes:
                follow(episode, lead)
                waiting.touch(episode)
            waiting.save(connection)
    return "The team tried again with the hint, and still needs your answer."
