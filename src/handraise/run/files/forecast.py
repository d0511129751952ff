"""What a run would cost. It calls no model and only reads the home."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import fmean

from handraise.errors import InputError
from handraise.inbox.experts.model import ROOM
from handraise.kinds.base import Kind
from handraise.learning.memory.cases import MOST_CASES
from handraise.learning.tasks import Assigner, task_of
from handraise.models.recorded import estimate_tokens
from handraise.policy.gate import Aim
from handraise.policy.state import State
from handraise.questions.types import Question, Row
from handraise.run.admission import as_asked, item_of
from handraise.run.apprentice import APPRENTICE
from handraise.run.config import RunConfig, config_of
from handraise.run.episode import EPISODE
from handraise.run.pipeline import Pipeline
from handraise.run.prompts import solve_prompt
from handraise.run.roster import NO_MODEL
from handraise.run.status import RUNS_LISTED
from handraise.store import episodes, questions, runs, tickets
from handraise.store.database import Database

PASSAGE_TOKENS = 400
"""Of a question's passages, as a rule."""
SAMPLE, LEAST_SAMPLE, ROWS_AT_ONCE = 400, 20, 1000
USUAL_CALLS = 2.5
"""For a question, until the home has a history."""
USUAL_REPLY = 0.4
"""Of a kind's limit."""
MESSAGE_TOKENS = 4


@dataclass(slots=True)
class Usage:
    calls: float = 0
    input_tokens: float = 0
    output_tokens: float = 0
    money: float | None = None
    """None without prices."""

    def add(self, calls: float, prompt: float, reply: float) -> None:
        self.calls += calls
        self.input_tokens += calls * prompt
        self.output_tokens += calls * reply


@dataclass(frozen=True, slots=True)
class Forecast:
    """Of a file until it is finished, however many runs that takes."""

    questions: int
    done: int
    waiting: int
    """For an expert's answer, or for a later wave."""
    repeats: int
    """Of a new question in the same file."""
    new: int
    aim: Aim
    likely: Usage
    most: Usage
    likely_asks: int | None
    """None until a run with this aim has finished in this home."""
    most_asks: int
    notes: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Habits:
    """How this team has worked lately. What is None is not known yet."""

    calls: float | None = None
    reply: float | None = None
    asked: float | None = None


def forecast(pipeline: Pipeline, rows: Iterable[Row], origin: str) -> Forecast:
    """`rows` is gone through more than once."""
    assigner = Assigner(pipeline.home.database, pipeline.settings, pipeline.home.own_kinds, rows)
    [scope] = {assigner(row).question.scope for row in rows}
    if not (pipeline.roster.is_named or assigner.checks):
        raise InputError(NO_MODEL)
    tally = _Tally(pipeline, pipeline.config(assigner.tasks.values(), scope, checks=assigner.checks))
    assigned = as_asked(
        pipeline.home,
        (assigner(row, check=False) for row in rows if not row.question.is_blank),
        assigner.tasks,
        pipeline.roster.replays,
        origin,
    )
    while part := list(islice(assigned, ROWS_AT_ONCE)):
        tally.count(part)
    return tally.total()


class _Tally:
    def __init__(self, pipeline: Pipeline, config: RunConfig) -> None:
        self._pipeline, self._config, home = pipeline, config, pipeline.home
        self._kinds = {task.name: home.learner.kind(config.scope, task) for task in config.tasks}
        self._paid = {model.name for model in pipeline.roster.members}
        self._paid |= {APPRENTICE} if pipeline.roster.apprentice in pipeline.roster.members else set()
        self._settings, self._habits = pipeline.settings, _habits(home.database, config, self._paid)
        self._seen: dict[str, str] = {}
        self._counts, self._likely, self._most, self._expert = Counter[str](), Usage(), Usage(), Usage()

    def count(self, rows: Sequence[Row]) -> None:
        config, named, items = self._config, self._pipeline.keys(self._config), list(map(item_of, rows))
        keys, works = list(map(named.episode, items)), list(map(named.work, items))
        with self._pipeline.home.database.read() as connection:
            own = {key: stored.body for key, stored in episodes.load(connection, keys).items()}
            drafted = {} if config.paper else episodes.same_work(connection, works)
            answered = questions.standing(connection, [row.question for row in rows])
            ticketed = tickets.existing(connection, [row.question.key for row in rows])
        for row, item, key, work in zip(rows, items, keys, works, strict=True):
            if item in self._seen:
                self._counts["repeats" if self._seen[item] == "new" else self._seen[item]] += 1
                continue
            body, question = own.get(key) or drafted.get(work), row.question.key
            episode = EPISODE.validate_json(body) if body else None
            stage = episode.stage if episode and key in own else "drafting"
            if stage == "answered" or (question in answered and (config.memory or stage == "waiting")):
                fate = "done"
            elif question in ticketed and question not in answered and config.has_expert and not config.paper:
                fate = "waiting"
            else:
                fate = "waiting" if stage in ("held", "waiting") else "new"
                begun = episode.state if episode and stage != "failed" else None
                self._add(begun or self._pipeline.first_state(self._config, row), fate)
                self._counts["askable"] += question not in answered and question not in ticketed
            self._counts[fate] += 1
            self._seen[item] = fate

    def _add(self, state: State, fate: str) -> None:
        """One question that is not decided. Recorded drafts and the student's are free."""
        settings, question = self._settings, state.question
        kind = self._kinds[task_of(question)]
        seats = [seat for seat in state.seats if seat.member in self._paid]
        made = sum(draft.member in self._paid for draft in state.drafts)
        left = max(0, sum(seat.tries for seat in seats) - made)
        usual = len(seats) if self._config.policy != "value" else min(USUAL_CALLS, len(seats))
        usual = usual if self._habits.calls is None else self._habits.calls
        limit = settings.max_tokens or kind.max_tokens
        reply = min(limit, self._habits.reply or _usual_reply(kind, question))
        messages = solve_prompt(question, kind, self._config.task(question).instructions)
        prompt = sum(estimate_tokens(message["content"]) + MESSAGE_TOKENS for message in messages)
        prompt = estimate_tokens(question.chat) or prompt
        prompt += PASSAGE_TOKENS if settings.knowledge else 0
        room = settings.memory_tokens if self._config.memory and self._config.embeds else 0
        case = estimate_tokens(question.full_text) + reply + 2 * MESSAGE_TOKENS
        half_full = min(room, MOST_CASES * case) / 2  # not all have neighbours
        cases = 0 if self._habits.calls is None else half_full
        self._likely.add(min(left, max(0, usual - made)) if fate == "new" else 0, prompt + cases, reply)
        # As the daily caps do, allow a token for every two bytes. A revision reads the team's drafts.
        longest = 2 * (prompt + room + estimate_tokens(question.hint or "")) + len(state.seats) * limit
        self._most.add(left, longest, limit)
        if self._pipeline.roster.asks_a_model:
            self._expert.add(1, prompt + reply, reply)
            self._most.add(1, longest, ROOM * kind.max_tokens)

    def total(self) -> Forecast:
        counts, aim, share = self._counts, self._config.aim, self._habits.asked
        size = sum(counts[name] for name in ("done", "waiting", "repeats", "new"))
        most_asks = counts["askable"] if self._config.has_expert else 0
        if aim.budget is not None:
            most_asks = min(most_asks, math.ceil(aim.budget * size))
        if aim.defer_cost is None and aim.target_accuracy is None:
            share = 1  # a budget alone is spent
        elif not most_asks:
            share = 0
        asks = None if share is None else min(most_asks, round(share * counts["askable"]))
        if calls := self._expert.calls:
            per_call = (self._expert.input_tokens / calls, self._expert.output_tokens / calls)
            self._likely.add(most_asks if asks is None else asks, *per_call)
        return Forecast(
            size,
            *(counts["done"], counts["waiting"], counts["repeats"], counts["new"]),
            aim,
            self._priced(self._likely),
            self._priced(self._most),
            asks,
            most_asks,
            tuple(self._notes(asks)),
        )

    def _priced(self, usage: Usage) -> Usage:
        prices = (self._settings.input_price, self._settings.output_price)
        money = self._settings.money(usage.input_tokens, usage.output_tokens)
        counts = map(round, (usage.calls, usage.input_tokens, usage.output_tokens))
        return Usage(next(counts), next(counts), next(counts), money if any(prices) else None)

    def _notes(self, asks: int | None) -> Iterable[str]:
        if asks is None:
            yield (
                "How many go to experts cannot be known before they have graded the team's answers. "
                "A first file of a few hundred questions may need most of them asked; --budget sets a cap."
            )
        elif asks and self._habits.asked is not None:
            yield f"The last finished run asked {self._habits.asked:.0%}. A team that has learned asks less."
        if self._most.calls:
            if self._habits.calls is None:
                yield "The likely use is a guess until this team has run a file."
            yield "Retries and a reasoning model's hidden tokens come on top; --daily-spend sets a cap."
        if self._most.calls and self._config.policy not in ("value", "margin"):
            yield f"The calls that the {self._config.policy} policy makes itself are not counted."


def _usual_reply(kind: Kind, question: Question) -> float:
    labels = kind.allowed(question)[:100] if kind.name == "label" else ()
    return fmean(map(estimate_tokens, labels)) + 1 if labels else USUAL_REPLY * kind.max_tokens


def _habits(database: Database, config: RunConfig, paid: set[str]) -> Habits:
    """From the latest run of this team and policy that drafted enough to tell."""
    with database.read() as connection:
        latest = [config_of(run) for run in runs.latest(connection, RUNS_LISTED)]
    for earlier in reversed(latest):
        if (earlier.team, earlier.policy, earlier.paper) != (config.team, config.policy, config.paper):
            continue
        with database.read() as connection:
            bodies = episodes.sample(connection, earlier.id, SAMPLE)
        sample = [e for e in map(EPISODE.validate_json, bodies) if e.source != "memory"]
        if len(sample) >= LEAST_SAMPLE:
            drafts = [draft for e in sample for draft in e.state.drafts if draft.member in paid]
            alike = earlier.aim == config.aim and earlier.has_expert
            return Habits(
                len(drafts) / len(sample),
                fmean(estimate_tokens(draft.text) + 1 for draft in drafts) if drafts else None,
                fmean(e.asked for e in sample) if alike and all(e.stage != "held" for e in sample) else None,
            )
    return Habits()
