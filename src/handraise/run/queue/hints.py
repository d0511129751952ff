"""Another try at a ticket, with its reviewers' hints in view."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from handraise.errors import InputError, QuestionError
from handraise.home import Home
from handraise.inbox.ticket import question_of
from handraise.policy.base import Plan
from handraise.policy.margin import by_vote
from handraise.questions.types import Row
from handraise.run.approved import quoted_in
from handraise.run.batch import save_episodes
from handraise.run.drafting import drafted, policy_for
from handraise.run.episode import Episode
from handraise.run.events import Followed
from handraise.run.pipeline import Pipeline
from handraise.run.queue.submissions import stream_config, with_hints
from handraise.run.queue.thread import told
from handraise.run.records import with_field_chances
from handraise.run.releasing import assess_alone, release, waiting_on
from handraise.run.student import with_guesses
from handraise.run.ticket_opener import shown_drafts
from handraise.run.transitions import transition
from handraise.store import givings, hints, questions, submissions, tickets
from handraise.store.database import COMMON, Connection, Stored
from handraise.store.tickets import ticket_id

MOST_DRAFTS = 9
LONGEST_WAIT = 30
"""Seconds for which new drafts wait on a `run` that holds the question, and then go to the ticket alone."""


async def work_on_hint(home: Home, pipeline: Callable[[], Pipeline], job: Stored) -> None:
    """What came of it is stored as a sentence for the reviewer."""
    try:
        outcome = await _try(await asyncio.to_thread(pipeline), job.question, int(job.subject))
    except Exception as error:
        outcome = f"The team could not try the hint: {told(error)}"
    await home.write(lambda connection: hints.conclude(connection, int(job.subject), outcome), locks=[COMMON])


async def _try(pipeline: Pipeline, key: str, attempt: int) -> str:
    home = pipeline.home
    if not pipeline.roster.members:
        raise InputError("the service has no model that writes drafts; start it with --model")
    with home.database.read() as connection:
        ticket = tickets.get(connection, ticket_id(key))
        if ticket is None:
            return "The ticket is gone."
        question = with_hints(connection, question_of(ticket))
    row = Row("", question)
    config = replace(stream_config(pipeline, row, ""), scope=question.scope)
    snapshot = await asyncio.to_thread(home.learner.snapshot, config, refit="nothing")
    first = [pipeline.first_state(config, row)]
    first = await asyncio.to_thread(home.prepare, first) if config.embeds else first
    [state] = with_field_chances(await asyncio.to_thread(with_guesses, first, snapshot), snapshot)
    every_agent = Plan(state.create(state.undrafted))
    agents, policy = (
        pipeline.agents(config, snapshot, row, attempt),
        policy_for(config, snapshot, pipeline.roster.policy),
    )
    lead = await drafted(Episode("", state, plan=every_agent), agents, policy, config.aim.cost)
    if lead.error:
        raise QuestionError(lead.error)
    lead = replace(lead, plan=lead.verdict or by_vote(lead.state))  # under the paper's protocol, it may defer
    [(lead, sure)] = assess_alone(config, snapshot, [lead], margin=1)

    give_up = time.monotonic() + LONGEST_WAIT
    while not (
        outcome := await home.write(
            partial(_deliver, lead, sure, config.paper, time.monotonic() < give_up),
            locks=tickets.locks_of(question),
        )
    ):
        await asyncio.sleep(0.1)
    return outcome


def _deliver(lead: Episode, sure: bool, paper: bool, can_wait: bool, connection: Connection) -> str:
    """Empty if a runner has the question, and there is time to wait for it."""
    key = lead.question.key
    if (waiting := waiting_on(connection, lead.question)) is None and can_wait:
        return ""
    ticket = tickets.existing(connection, [key]).get(key)
    if ticket is None or ticket.closed is not None:
        return "The ticket was closed while the team worked."
    drafts = {draft["text"]: draft for draft in shown_drafts(lead)}
    drafts |= {draft["text"]: draft for draft in ticket.drafts if draft["text"] not in drafts}
    tickets.change(connection, ticket.id, drafts=list(drafts.values())[:MOST_DRAFTS])
    questions.add_recalls(connection, [(key, solved) for solved in lead.recalled])
    givings.add_quotes(connection, [(key, wording) for wording in quoted_in(lead.state)])

    if waiting and not paper and lead.taken:
        costs = [lead.state.tokens, *[0] * (len(waiting) - 1)]  # the first pays
        waiting = [
            transition(episode, Followed(lead, tokens))
            for episode, tokens in zip(waiting, costs, strict=True)
        ]
        if sure and not submissions.referrals(connection, key):
            release(connection, waiting, lead, "sure")
            return "With the hint the team was sure, and has answered."
        save_episodes(connection, waiting)
    return "The team tried again with the hint, and still needs your answer."
