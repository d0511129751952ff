"""The Python API. The command line is a thin layer on it."""

import asyncio
import copy
import uuid
from collections import Counter
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from handraise.advice.adviser import Adviser
from handraise.advice.catalogue.cache import Catalogues
from handraise.errors import InputError
from handraise.home import Home
from handraise.inbox.approved import ApprovedAnswers
from handraise.inbox.experts.base import Expert
from handraise.kinds.base import Kind
from handraise.learning import adapters
from handraise.learning.apprentice import apprenticed, live_apprentice
from handraise.learning.tasks import Assigner, known_tasks, remember_tasks, with_fields
from handraise.learning.weights import Recipe
from handraise.models.base import Model
from handraise.models.local import LocalModel
from handraise.policy.base import Policy
from handraise.questions.names import check_name
from handraise.questions.types import Columns, Question, Result, Row
from handraise.run.admission import as_asked, with_proposals
from handraise.run.config import RunConfig
from handraise.run.files.answering import answer_all
from handraise.run.files.edits import keeping_edits
from handraise.run.files.forecast import Forecast, forecast
from handraise.run.files.parts import Parts
from handraise.run.meter import Meter
from handraise.run.pipeline import Pipeline
from handraise.run.progress import OnProgress
from handraise.run.results import Results
from handraise.run.roster import NO_MODEL, Roster, chosen_kind
from handraise.run.shadow import pass_on
from handraise.run.status import status
from handraise.settings.remembering import recall, remember_columns, remember_run, usual_columns
from handraise.settings.team import LONGEST_SCOPE, load_settings, schema_text
from handraise.store import forgetting, versions
from handraise.store.forgetting import Forgotten
from handraise.store.versions import Version
from handraise.team.advice import AdviceMethods
from handraise.team.approval import WAIT, GuardedFunction
from handraise.team.arguments import STANDARD_COLUMNS, File, Questions, Source, age_of, named_rows, one_row
from handraise.team.blocking import run_blocking
from handraise.team.inbox import Inbox
from handraise.training import exporting
from handraise.training.automatic import AutomaticTraining
from handraise.training.history import Trained, import_answers, train_policy
from handraise.training.trainee import check_train_weights
from handraise.training.weights import Loop, WeightTraining

__all__ = ["STANDARD_COLUMNS", "File", "Questions", "Team"]


class Team(AdviceMethods):
    """Agents, an expert and a policy over one home.

    Each part is a name, as on the command line, or an object. `options` are the fields of `Settings`.
    """

    def __init__(
        self,
        model: str | Model | Sequence[str | Model] | None = None,
        *,
        expert: str | Expert | Model | None = None,
        policy: str | Policy | None = None,
        kind: str | Kind | None = None,
        backbone: str | Model | None = None,
        **options: Any,
    ) -> None:
        self.settings = settings = load_settings(**options)
        models = model or settings.model
        self._models = [*models] if isinstance(models, Sequence) and not isinstance(models, str) else [models]
        self._parts = (expert or settings.expert, policy or settings.policy, backbone or settings.backbone)
        name, own = chosen_kind(kind or settings.kind)
        if settings.schema and (settings.labels or name not in (None, "json")):
            raise InputError("--schema is for the kind json, and goes with no other --kind and no --labels")
        self.settings = settings.model_copy(update={"kind": name})
        self._home = Home(settings.home, settings.encoder, own, settings.database, settings.knowledge)
        self.settings = recall(self._home.database, self.settings, self._models)
        self._meter = Meter(self._home.database, self.settings)
        self._roster: Roster | None = None
        self._adapters: dict[str, int | None] = {}
        self._calls = Counter[asyncio.AbstractEventLoop]()
        self._catalogues = Catalogues(self._home.embeddings.encoder)
        self.inbox, self.answers = Inbox(self._home), ApprovedAnswers(self._home)

    @property
    def home(self) -> Home:
        return self._home

    @property
    def has_model(self) -> bool:
        """Whether one is named or remembered, be it only `recorded` or `none`."""
        return bool(
            self._models or self._home.database.state().models or (self._roster and self._roster.is_named)
        )

    def within(self, scope: str) -> Self:
        """The same team, models and home, working for someone else."""
        team = copy.copy(self)
        team.settings, team._roster = self.settings.model_copy(update={"scope": scope}), self.roster
        return team

    def pipeline(self) -> Pipeline:
        """The team's parts as they stand."""
        self._home.knowledge.check()
        pipeline = Pipeline(self._home, self.settings, self.roster, self._load_adapters())
        if model := self.roster.apprentice:
            return replace(pipeline, apprentice=live_apprentice(self._home.database, model.name))
        return pipeline

    def ask(self, question: str | Question | None = None, **fields: Any) -> Result:
        """One question of a live stream. `fields` are a row's: `choices`, `messages`, `tools` and so on."""
        return run_blocking(self.aask(question, **fields))

    async def aask(
        self, question: str | Question | None = None, *, schema: Any = None, **fields: Any
    ) -> Result:
        assign = self._assigner(schema=None if schema is None else schema_text(schema))
        row = self.roster.check_single(assign(one_row(question, fields)))
        async with self._working(assign, stream=True) as (pipeline, config):
            if config.shadow:
                row = await pass_on(pipeline, replace(row, id=uuid.uuid4().hex), config.task(row.question))
            parts = Parts(self._as_asked([row], assign), self._home.path)
            return (await answer_all(pipeline, config, parts, None))[0]

    def check(
        self, question: str | Question | None, draft: Any, confidence: float | None = None, **fields: Any
    ) -> Result:
        """Gate an answer that you already have. The result is that answer, or else a person's."""
        return run_blocking(self.acheck(question, draft, confidence, **fields))

    async def acheck(
        self, question: str | Question | None, draft: Any, confidence: float | None = None, **fields: Any
    ) -> Result:
        draft = draft.model_dump(mode="json", exclude_unset=True) if isinstance(draft, BaseModel) else draft
        return await self.aask(question, draft=draft, confidence=confidence, **fields)

    def approval(
        self,
        function: Any = None,
        /,
        *,
        wait: float | None = WAIT,
        as_text: bool = False,
        hide: Collection[str] = (),
        user: Callable[[dict[str, Any]], object] | None = None,
    ) -> Any:
        """A decorator: the function runs only once the gate or a person has let that call through.

        It waits `wait` seconds for a person, or with None for ever. Then it raises `WaitingError`, as it
        raises `RejectedError` for a rejection. With `as_text` it returns their message instead, for an agent.
        The parameters in `hide`, such as a framework's context, are neither stored nor shown.
        `user` gives whose call it is, from the arguments by name. An approval is then for that user.
        """
        if function is None:
            return partial(self.approval, wait=wait, as_text=as_text, hide=hide, user=user)
        return GuardedFunction(function, self._home, self.acheck, wait, hide, user).wrapped(as_text)

    def run(
        self,
        questions: Questions,
        out: File | None = None,
        *,
        columns: Columns = STANDARD_COLUMNS,
        limit: int | None = None,
        progress: OnProgress = None,
    ) -> Results:
        """A file or list of questions, decided as a whole. Run again, it resumes and takes up answers."""
        return run_blocking(self.arun(questions, out, columns=columns, limit=limit, progress=progress))

    async def arun(
        self,
        questions: Questions,
        out: File | None = None,
        *,
        columns: Columns = STANDARD_COLUMNS,
        limit: int | None = None,
        progress: OnProgress = None,
    ) -> Results:
        training = AutomaticTraining(self.pipeline, progress) if self.settings.train_weights else None
        source = self._source(questions, out, columns, limit)
        assign = self._assigner(source.rows)
        parts = Parts(
            self._as_asked(map(self.roster.check, map(assign, source.rows)), assign, source.name),
            self._home.path,
        )
        async with self._working(assign, source.name, contents=parts.contents) as (pipeline, config):
            if training:
                training.check(config)
            remember_run(self._home.database, self.settings, self.roster.names)
            remember_columns(self._home.database, columns)
            results = await answer_all(
                pipeline, replace(config, parts=parts.count), parts, progress, training
            )
        if out is not None:
            with keeping_edits(self._home.database, out):
                source.write(out, results, cited=self.settings.knowledge is not None)
        return results

    def dry_run(
        self,
        questions: Questions,
        out: File | None = None,
        *,
        columns: Columns = STANDARD_COLUMNS,
        limit: int | None = None,
    ) -> Forecast:
        """What `run` would cost. It checks all that `run` checks, calls no model and changes nothing."""
        source = self._source(questions, out, columns, limit)
        if self.settings.train_weights:
            check_train_weights(self.settings, self.roster)
        return forecast(self.pipeline(), source.rows, source.name)

    def train(self, questions: Questions | None = None, **options: Any) -> Trained:
        """Learn from the stored history, and from these rows' gold and `expert` answers. See `atrain`."""
        return run_blocking(self.atrain(questions, **options))

    async def atrain(
        self,
        questions: Questions | None = None,
        *,
        columns: Columns = STANDARD_COLUMNS,
        limit: int | None = None,
        general: bool = False,
        weights: bool = False,
        loop: Loop = "both",
        recipe: Recipe | None = None,
        progress: OnProgress = None,
    ) -> Trained:
        """With `general`, every row's answer is approved for reuse, as those of a FAQ are.

        With `weights`, also train an adapter, on both of HILA's loops or on one.
        """
        if self.settings.frozen:
            raise InputError("a frozen team does not train")
        expert = "answer" if general else None  # as in a FAQ
        usual = replace(usual_columns(self._home.database), expert=expert, draft=None, confidence=None)
        name, rows = named_rows(
            questions, with_fields(columns, self._home.database, self.settings), limit, usual
        )
        rows = list(map(assign := self._assigner(rows), rows))
        rows = list(with_proposals(self._home.database, rows, self.roster.replays, name))
        async with self._working(assign, name) as (pipeline, config):
            remember_columns(self._home.database, columns)
            recipe = recipe or Recipe(seed=self.settings.seed)
            training = WeightTraining(pipeline, config, loop, recipe, progress) if weights else None
            trained, rows = import_answers(self._home, config, rows, general) if rows else (Trained(), [])
            lessons, policy = await train_policy(pipeline, config, rows, progress)
            adapter = await training.run(rows) if training else None
        return replace(trained, lessons=lessons, versions=tuple(filter(None, (policy, adapter))))

    def status(self) -> dict[str, Any]:
        """Counts, the latest runs with their estimated accuracy, and the learned versions."""
        return status(self._home)

    def rollback(self, version: int | None = None) -> tuple[Version | None, Version | None]:
        """Put a version live, by default the one before the newest. Returns the old and the new."""
        with self._home.database.write() as connection:
            return versions.roll_back(connection, version)

    def export(self, out: File, *, merged: bool = False, version: int | None = None) -> int:
        """To a .jsonl file, the experts' answers as chats; to a folder, the adapter or the merged model."""
        if Path(out).suffix.lower() == ".jsonl":
            return exporting.export_demonstrations(self._home, self.settings.scope, Path(out))
        return exporting.export_adapter(self._home, Path(out), merged, version)

    def forget(
        self,
        ids: str | Sequence[str] = (),
        *,
        file: File | None = None,
        scope: str | None = None,
        older_than: timedelta | str | None = None,
    ) -> Forgotten:
        """Erase the questions that meet every given condition, with all that was learned from them.

        A `file` alone leaves the questions that another file, upload or submission came with too.
        With no condition, it only finishes a call that was interrupted.
        """
        database, origin = self._home.database, None if file is None else str(Path(file).resolve())
        check_name("scope", scope or None, LONGEST_SCOPE)
        names, age = [ids] if isinstance(ids, str) else ids, age_of(older_than)
        is_narrowed = bool(names) or scope is not None or age is not None
        if self._home.scrub() and not (origin or is_narrowed):
            return Forgotten(0, [])
        with database.write() as connection:
            if origin and not is_narrowed:
                forgotten = forgetting.forget_file(connection, origin)
            else:
                keys = forgetting.choose(connection, names, origin, scope, age)
                forgotten = forgetting.forget(connection, keys)
        self._home.scrub()
        return forgotten

    def close(self) -> None:
        """Free local models and database connections. The team opens them again if it is used."""
        for model in self._roster.used.values() if self._roster else ():
            if isinstance(model, LocalModel):
                model.close()
        self._home.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def roster(self) -> Roster:
        """Until a model is named or remembered, it can only check callers' own answers."""
        if self._roster is None or not self._roster.is_named:
            models = self._models or self._home.database.state().models
            if self._roster is None or models:
                apprentices = apprenticed(self._home.database)
                self._roster = Roster(self.settings, models, *self._parts, self._meter, apprentices)
        return self._roster

    def _source(self, questions: Questions, out: File | None, columns: Columns, limit: int | None) -> Source:
        database = self._home.database
        source = Source(
            questions, with_fields(columns, database, self.settings), limit, usual_columns(database)
        )
        if out is not None:
            source.check_output(out)
        return source

    def _as_asked(self, rows: Iterable[Row], assign: Assigner, origin: str | None = None) -> Iterable[Row]:
        return as_asked(self._home, rows, assign.tasks, self.roster.replays, origin)

    def _assigner(self, table: Iterable[Row] = (), schema: str | None = None) -> Assigner:
        return Assigner(self._home.database, self.settings, self._home.own_kinds, table, schema)

    @asynccontextmanager
    async def _working(
        self, assigned: Assigner, name: str = "", stream: bool = False, contents: str = ""
    ) -> AsyncIterator[tuple[Pipeline, RunConfig]]:
        database, pipeline = self._home.database, self.pipeline()
        if not (self.roster.is_named or assigned.checks):
            raise InputError(NO_MODEL)
        used = list(assigned.tasks.values()) or list(known_tasks(database).values())[-1:]
        if not used:
            raise InputError("this home has no history yet; give `train` a file")
        remember_tasks(database, used)
        scope, shadow = assigned.scope or self.settings.scope, stream and self.settings.shadow
        config = pipeline.config(
            used, scope, name, stream=stream, contents=contents, checks=assigned.checks, shadow=shadow
        )
        async with self.using_models():
            yield pipeline, config

    @asynccontextmanager
    async def _advising(self) -> AsyncIterator[Adviser]:
        if not self.roster.is_named:
            raise InputError(NO_MODEL)
        self._load_adapters()
        async with self.using_models():
            yield Adviser(self._home, self.settings, self.roster, self._catalogues)

    @asynccontextmanager
    async def using_models(self) -> AsyncIterator[None]:
        database, loop = self._home.database, asyncio.get_running_loop()
        database.remember(encoder=self._home.encoder)
        self._calls[loop] += 1
        try:
            if not database.state().models:
                self._remember_model()
            async with self._home.judge.using(next(iter(self.roster.members), None), self._meter):
                yield
            self._remember_model()
        finally:
            self._meter.save()
            self._calls -= Counter([loop])
            for model in self.roster.used.values() if loop not in self._calls else ():
                if hasattr(model, "aclose"):
                    await model.aclose()

    def _remember_model(self) -> None:
        if self._models and all(isinstance(model, str) for model in self._models):
            self._home.database.remember(models=self.roster.names or ["none"])

    def _load_adapters(self) -> dict[str, int | None]:
        models = [*self.roster.members, self.roster.backbone, self.roster.apprentice]
        adapters.use_live(self._home.database, models, self._adapters)
        return dict(self._adapters)
