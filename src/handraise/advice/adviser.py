"""Joins the advice loop to a team: its members act, its home remembers, and its expert takes what stalls."""

import asyncio
import uuid
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from handraise.advice import clarifying, written
from handraise.advice.case import AdviceCase
from handraise.advice.catalogue.cache import Catalog, Catalogues, source_of
from handraise.advice.catalogue.search import Search
from handraise.advice.history import ADVICE, WISH, FiledRequest, History, find, record_decision
from handraise.advice.memory import Note
from handraise.advice.reading.parts import Reading
from handraise.advice.referral import Referrals
from handraise.advice.roles import Roles
from handraise.advice.types import METHODS, Advice, Method, Rejection, Wish, check_text
from handraise.advice.wishes import Wishes, read_wishes
from handraise.errors import InputError, QuestionError
from handraise.home import Home
from handraise.inbox.answering import ADVICE_TASK
from handraise.questions.names import check_name
from handraise.questions.types import Question, Row, digest
from handraise.questions.writing import check_output, write_records
from handraise.run.files.edits import keeping_edits
from handraise.run.progress import OnProgress, Progress
from handraise.run.roster import Roster
from handraise.settings.team import Settings
from handraise.store import advice as store
from handraise.store.catalogues import found_here
from handraise.store.database import Stored
from handraise.store.tickets import Caps

Constraints = str | Sequence[str]
MOST_TRAITS = 100


def listed(constraints: Constraints) -> tuple[str, ...]:
    return (constraints,) if isinstance(constraints, str) else tuple(constraints)


@dataclass(frozen=True, slots=True)
class Adviser:
    home: Home
    settings: Settings
    roster: Roster
    catalogues: Catalogues

    async def advise(self, wish: Wish, catalog: Catalog | None, method: str | Method) -> Advice:
        run = AdviceRun(self, await self._search(catalog), method)
        return await run.one(run.entry(wish, uuid.uuid4().hex[:12]))

    async def advise_all(
        self,
        requests: Wishes,
        out: str | PathLike[str] | None,
        *,
        catalog: Catalog | None = None,
        require: Constraints = (),
        prefer: Constraints = (),
        method: str | Method = "handraise",
        limit: int | None = None,
        progress: OnProgress = None,
    ) -> list[Advice]:
        """`require` and `prefer` are added to every request's own."""
        origin = str(Path(requests).resolve()) if isinstance(requests, str | PathLike) else ""
        wishes = read_wishes(requests, self.settings.seed, limit)
        run = AdviceRun(self, await self._search(catalog), method)
        if out is not None:
            if str(Path(out).resolve()) in (origin, run.source):
                raise InputError(f"{out} is being read; write the advice elsewhere")
            check_output(out)
        wishes = [
            replace(w, require=w.require + listed(require), prefer=w.prefer + listed(prefer)) for w in wishes
        ]
        entries = [run.entry(wish, digest(origin, repr(wish), run.shape)[:12]) for wish in wishes]
        advice = await run.many(entries, origin, progress)
        if out is not None:
            with keeping_edits(self.home.database, out):
                write_records(out, [each.as_record() for each in advice])
        return advice

    async def current(self, id: str, catalog: Catalog | None) -> Advice:
        row = find(self.home, self.settings.scope, id)
        if (advice := ADVICE.validate_python(row.body)).status != "waiting":
            return advice
        run = await self._run_of(row, catalog)
        wish = replace(WISH.validate_python(row.wish), reading=advice.reading)
        return await run.one(run.entry(wish, row.id))

    async def decide(self, id: str, accepted: bool, reason: str, catalog: Catalog | None) -> Advice:
        row = find(self.home, self.settings.scope, id)
        advice, wish = ADVICE.validate_python(row.body), WISH.validate_python(row.wish)
        reason = reason.strip() if row.reason is None else row.reason
        rejection = Rejection(advice.recommendation or "", reason, advice.item)
        enriched = replace(wish, id=None, rejections=(*wish.rejections, rejection), reading=advice.reading)
        # This comes first, so that the decision outlasts a catalogue that is gone.
        record_decision(self.home, row, accepted, reason)
        if accepted:
            return advice
        run = await self._run_of(row, catalog)
        return await run.one(run.entry(enriched, digest(row.id)[:12], row.id))

    async def clarify(self, id: str, answer: str | int, catalog: Catalog | None) -> Advice:
        row = find(self.home, self.settings.scope, id)
        advice, wish = ADVICE.validate_python(row.body), WISH.validate_python(row.wish)
        if not (advice.reading and advice.reading.doubt):
            raise InputError(f"the advice {row.id} asks no question; its status is {advice.status}")
        check_text(str(answer))
        run = await self._run_of(row, catalog)
        assert run.catalogue
        wish = clarifying.answered(wish, advice.reading, answer, run.catalogue)
        return await run.one(run.entry(wish, digest(row.id, wish.text(), repr(wish.reading))[:12], row.id))

    async def revise(
        self, id: str, require: Constraints, prefer: Constraints, catalog: Catalog | None
    ) -> Advice:
        row = find(self.home, self.settings.scope, id)
        earlier, wish = ADVICE.validate_python(row.body).reading or Reading(), WISH.validate_python(row.wish)
        wish = clarifying.revised(wish, earlier, listed(require), listed(prefer))
        run = await self._run_of(row, catalog)
        return await run.one(run.entry(wish, digest(row.id, "revised", wish.text())[:12], row.id))

    async def _search(self, catalog: Catalog | None) -> Search | None:
        return None if catalog is None else await asyncio.to_thread(self.catalogues.open, catalog)

    async def _run_of(self, row: Stored, catalog: Catalog | None) -> "AdviceRun":
        search = await self._search(catalog)
        if search is None and row.catalogue:
            source = await asyncio.to_thread(found_here, self.home.database, row.catalogue)
            search = await asyncio.to_thread(self.catalogues.again, source)
        return AdviceRun(self, search, Method(**row.method))


class AdviceRun:
    """Requests over one catalogue, or none, by one method."""

    def __init__(self, adviser: Adviser, search: Search | None, method: str | Method) -> None:
        home, settings, roster = adviser.home, adviser.settings, adviser.roster
        if isinstance(method, str) and method not in METHODS:
            raise InputError(f"unknown method {method!r}; choose among {', '.join(METHODS)}")
        self._method = METHODS[method] if isinstance(method, str) else method
        self._home, self._settings, self._search = home, settings, search
        self.catalogue = catalogue = search.catalogue if search else None
        self._remembers = self._method.remembers and settings.memory is not False
        # One model acts alone, unless agents are asked for.
        agents = settings.agents if "agents" in settings.model_fields_set else len(roster.members)
        self._seats = [*roster.seat(Row("", Question("")), student=False)[1].values()][:agents]
        if not self._seats and (self._method.paper or not search):
            raise InputError("without a model, advice needs --catalog and Handraise's own method")
        self.source = source_of(catalogue) if catalogue else None
        self._context = None
        if catalogue:
            name = catalogue.path.name if catalogue.path else digest(sorted(catalogue.attributes))[:6]
            self._context = f"Name a row of the catalogue {name}."
        path = str(catalogue.path) if catalogue and catalogue.path else None
        self._history = History(home, digest(settings.scope, self._context, self._method.paper), path)
        has_expert = roster.has_expert and settings.expert != "stored"
        caps = Caps(settings.budget, settings.daily_asks)
        self._referrals = Referrals(home, has_expert, roster.expert([]), caps, settings.instructions or "")
        self._turns = defaultdict[str, asyncio.Lock](asyncio.Lock)

    @property
    def shape(self) -> str:
        """Names all that shapes advice, so that a file is resumed only under the same."""
        settings = self._settings.model_dump(
            include={"scope", "seed", "max_tokens", "instructions", "memory"}
        )
        models = [*(seat.name for seat in self._seats), not self._referrals.has_expert]
        return digest(settings, models, asdict(self._method), self.catalogue and self.catalogue.fingerprint)

    def entry(self, wish: Wish, id: str, follows: str | None = None) -> FiledRequest:
        try:
            _check_traits(wish.traits or {})
            for text, _ in wish.stated:
                written.parse(text, self.catalogue)  # a misspelt attribute is refused before any work
        except InputError as error:
            raise InputError(f"request {wish.id}: " * bool(wish.id) + str(error)) from None
        question = Question(
            wish.text(),
            ADVICE_TASK.kind,
            context=self._context,
            scope=self._settings.scope,
            task=ADVICE_TASK.name,
        )
        return FiledRequest(id, wish, question, follows)

    async def one(self, entry: FiledRequest) -> Advice:
        [advice] = await self.many([entry], "", None)
        if advice.status == "failed":
            raise QuestionError(advice.notes[0])
        return advice

    async def many(self, entries: Sequence[FiledRequest], origin: str, progress: OnProgress) -> list[Advice]:
        """In waves, each of which remembers those before. What was finished earlier is not redone."""
        method, budget = asdict(self._method), self._settings.budget
        self._history.admit(entries, origin, catalogue=self.source, method=method, budget=budget)
        with self._home.database.read() as connection:
            rows = [store.get(connection, entry.id) for entry in entries]
        advice = {row.id: ADVICE.validate_python(row.body) for row in rows if row}
        todo = [entry for entry in entries if advice[entry.id].status in ("failed", "waiting")]
        size = self._settings.concurrency
        for start in range(0, len(todo), size):
            if progress:
                progress(Progress("advising", len(entries) - len(todo) + start, len(entries)))
            wave = todo[start : start + size]
            notes = await asyncio.to_thread(self._notes, wave)
            work = (
                self._settle(entry, advice[entry.id], own) for entry, own in zip(wave, notes, strict=True)
            )
            for done in await asyncio.gather(*work, return_exceptions=True):
                if isinstance(done, BaseException):
                    raise done
                advice[done.id] = done
        return [advice[entry.id] for entry in entries]

    def _notes(self, wave: Sequence[FiledRequest]) -> list[list[Note]]:
        if not (self._remembers and self._seats):
            return [[] for _ in wave]
        tokens = None if self._method.paper else self._settings.memory_tokens
        return self._history.notes([entry.question for entry in wave], tokens)

    async def _settle(self, entry: FiledRequest, before: Advice, notes: Sequence[Note]) -> Advice:
        try:
            async with self._turns[entry.question.key]:  # so that a repeat shares the first one's ticket
                advice = await self._advise(entry, notes)
        except QuestionError as error:
            advice = replace(before, status="failed", request_id=entry.wish.id, notes=(str(error),))
        else:
            advice = _continued(before, advice) if before.status == "waiting" else advice
        self._history.keep(entry, advice := replace(advice, id=entry.id), notes)
        return advice

    async def _advise(self, entry: FiledRequest, notes: Sequence[Note]) -> Advice:
        settings, wish, question = self._settings, entry.wish, entry.question
        roles = Roles(self._seats, question, settings.instructions or "", settings.max_tokens, settings.seed)
        person, trust = self._history.person(wish.person), self._history.trust
        explained = self._history.explanations(wish.person) if self._remembers and self.catalogue else ()
        case = await AdviceCase.open(
            wish, self._search, roles, person, self._method, trust, settings.seed, explained
        )
        earlier = self._referrals.standing(question)
        asks = not self._method.paper and await case.is_possible()
        if asks and earlier.answer and self._remembers:
            advice = await case.from_expert(earlier.answer, "memory")
            if advice.source == "memory" or not advice.verified:
                return advice
            return await case.work(notes) or advice
        waits = asks and earlier.ticket and not earlier.answer and self._referrals.has_expert
        if not waits and (worked := await case.work(notes)):
            return worked
        outcome = await self._referrals.refer(question, case.drafts())
        if outcome.answer:
            advice = await case.from_expert(outcome.answer, "memory" if earlier.answer else "expert")
        else:
            advice = case.waiting(outcome.ticket) if outcome.ticket else await case.unaided()
        tokens = advice.tokens + outcome.tokens
        return replace(advice, ticket=outcome.ticket, expert_calls=int(outcome.asked), tokens=tokens)


def _check_traits(traits: Mapping[str, Any]) -> None:
    if len(traits) > MOST_TRAITS:
        raise InputError(f"a person may have {MOST_TRAITS} traits at most")
    for name, value in traits.items():
        check_name("name of a trait", str(name))
        if not isinstance(value, str | int | float | None):
            raise InputError(f"the trait {name!r} must be text or a number")
        if isinstance(value, str):
            check_name(f"trait {name!r}", value or None)


def _continued(waited: Advice, advice: Advice) -> Advice:
    """Advice that has waited keeps its ticket, its trials and its costs."""
    return replace(
        advice,
        source="expert" if advice.source == "memory" else advice.source,
        ticket=waited.ticket,
        expert_calls=waited.expert_calls,
        iterations=waited.iterations + advice.iterations,
        model_calls=waited.model_calls + advice.model_calls,
        tokens=waited.tokens + advice.tokens,
        trials=waited.trials + advice.trials,
    )
