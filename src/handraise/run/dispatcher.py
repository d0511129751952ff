"""A round's slow work: the agents' drafts, and putting tickets to the expert."""

import asyncio
import random
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from functools import partial

from handraise.errors import HandraiseError, QuestionError
from handraise.inbox.consulting import consult
from handraise.inbox.experts.base import Expert
from handraise.learning.learner import Snapshot
from handraise.policy.base import Plan
from handraise.policy.state import State
from handraise.run.admission import Admission
from handraise.run.agents import Agents
from handraise.run.answer_feed import AnswerFeed
from handraise.run.batch import Batch
from handraise.run.concurrency import Work, all_or_none, some_at_a_time
from handraise.run.drafting import draft, policy_for
from handraise.run.episode import Episode
from handraise.run.events import Drafted, Failed
from handraise.run.exploring import explore
from handraise.run.records import lacks_new_cases
from handraise.run.ticket_opener import TicketOpener
from handraise.run.transitions import transition
from handraise.store.database import chunks


class Dispatcher:
    def __init__(self, batch: Batch, admission: Admission) -> None:
        self._batch, self._config, self._pipeline = batch, batch.config, admission.pipeline
        self._entries, self._resumption = admission.entries, admission.resumption
        self.expert = self._pipeline.roster.expert(
            (row for entry in self._entries.values() for row in entry.rows), self._config.tasks
        )
        self.to_explore: set[str] = set()
        """The episodes that have just been asked, and get further drafts to learn from."""
        self.passed_over: set[str] = set()
        """The questions that the expert has left while answering others."""
        self._consulted: dict[str | None, int] = {}
        """By ticket, how often it had been asked again by then."""

    def go_on_from(self, earlier: "Dispatcher") -> None:
        """The expert is not shown again what it has left."""
        self.passed_over, self._consulted = earlier.passed_over, earlier._consulted

    async def draft(
        self, chosen: Sequence[Episode], snapshot: Snapshot, price: float, answers: AnswerFeed
    ) -> None:
        policy, at_once = (
            policy_for(self._config, snapshot, self._pipeline.roster.policy),
            self._pipeline.at_once,
        )

        async def draft_one(key: str) -> None:
            if (resumed := self._resumption(self._batch.episodes[key])).first_state:
                self._batch.apply(key, resumed)  # it had an answer when the adapter changed, and has lost it
            episode = self._batch.episodes[key]
            try:
                agents = self._agents(episode, snapshot)
                with self._batch.spans.within(key):
                    async for event in draft(episode, agents, policy, price, answers.text_for(episode)):
                        self._batch.apply(key, event)
            except Exception as error:
                self._batch.apply(key, Failed(_fails_one_question(error)))

        async def in_turn() -> AsyncIterator[Work]:
            for part in chunks(chosen, at_once):
                await self._batch.embed(part)
                for episode in part:
                    yield draft_one(episode.key)

        await some_at_a_time(in_turn(), at_once)

    def with_needed_draft(self, state: State, plan: Plan, snapshot: Snapshot) -> Plan:
        """However sure the student is, a model may have to confirm its answer, or to fit an approved one."""
        if plan.moves or len(state.drafts) != 1 or not (state.seats[0].free and state.drafts[0].answer):
            return plan
        if state.drafts[0].approved:
            is_needed = state.drafts[0].wants_vote or self._pipeline.settings.fit_answers
        else:
            is_needed = state.question.kind == "label" and not snapshot.learned.student_beats_chance
        return replace(plan, moves=state.create(state.undrafted[:1])) if is_needed else plan

    def to_redraft(self, snapshot: Snapshot, price: float) -> list[Episode]:
        """The held records that a model may now get right, having new cases to go by."""
        if not (self._config.recalls and snapshot.field_models):
            return []
        tokens = self._pipeline.settings.memory_tokens
        return [each for each in self._batch.at("held") if lacks_new_cases(each, snapshot, tokens, price)]

    def unconsulted(self) -> dict[str, Episode]:
        """By ticket, an episode that has yet to be explored or put to the expert."""
        found: dict[str, Episode] = {}
        for episode in self._batch.at("waiting"):
            is_wanted = episode.ticket not in self._consulted and (
                self.expert or episode.key in self.to_explore
            )
            if episode.ticket and is_wanted and (episode.asked or episode.ticket not in found):
                found[episode.ticket] = episode
        for episode in self._batch.at("answered") if self.expert else ():
            if episode.ticket and episode.asked_again > self._consulted.get(episode.ticket, 0):
                found[episode.ticket] = episode
        return found

    async def consult(self, snapshot: Snapshot) -> None:
        waiting, left = self.unconsulted(), set[str]()
        self._consulted.update((ticket, episode.asked_again) for ticket, episode in waiting.items())
        # A ticket is held only when its turn comes, so that other reviewers can take the rest.
        turns = asyncio.Semaphore(getattr(self.expert, "at_once", self._pipeline.at_once))

        async def consult_one(key: str) -> None:
            is_answered = False
            try:
                with self._batch.spans.within(key):
                    if key in self.to_explore and not self._batch.episodes[key].asked_again:
                        await self._explore(self._batch.episodes[key], snapshot)
                    if self.expert:
                        async with turns:
                            is_answered = await self._put_to(self.expert, self._batch.episodes[key], snapshot)
            except Exception as error:
                self._batch.apply(key, Failed(f"the expert failed: {_fails_one_question(error)}"))
            if not is_answered:
                left.add(self._batch.question_keys[key])

        await all_or_none([consult_one(episode.key) for episode in waiting.values()])
        if len(left) < len(waiting):
            self.passed_over |= left

    def _agents(self, episode: Episode, snapshot: Snapshot) -> Agents:
        return self._pipeline.agents(
            self._config, snapshot, self._entries[episode.key].rows[0], episode.attempt
        )

    async def _explore(self, episode: Episode, snapshot: Snapshot) -> None:
        agents, dice = (
            self._agents(episode, snapshot),
            random.Random(f"{self._config.seed} {episode.question.key}"),
        )
        state = await explore(agents, episode.state, len(snapshot.learned.graded), dice)
        if state is not episode.state:
            explored = transition(episode, Drafted(state, frozenset(agents.recalled)))
            add_drafts = partial(TicketOpener(self._batch).add_drafts, explored)
            await self._batch.write(add_drafts, [episode.key], durable=False)

    async def _put_to(self, expert: Expert, episode: Episode, snapshot: Snapshot) -> bool:
        batch, question, state = self._batch, episode.question, episode.state
        instructions = self._config.task(question).instructions
        outcome = await consult(
            batch.home, batch.worker, expert, question, snapshot.kind(question), instructions
        )
        if outcome.tokens:
            batch.apply(episode.key, Drafted(replace(state, tokens=state.tokens + outcome.tokens)))
        return outcome.answered


def _fails_one_question(error: Exception) -> str:
    """The error's message. One that concerns every question is raised again."""
    if isinstance(error, HandraiseError) and not isinstance(error, QuestionError):
        raise error
    return str(error) if isinstance(error, QuestionError) else f"{type(error).__name__}: {error}"
