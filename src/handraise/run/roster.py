"""From names such as `openai:NAME@URL` to the models, expert and policy of a team."""

import copy
import pkgutil
import sys
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import Any, Self

from handraise.errors import InputError
from handraise.inbox.experts.base import Expert
from handraise.inbox.experts.model import ModelExpert
from handraise.inbox.experts.stored import StoredExpert
from handraise.inbox.experts.terminal import TerminalExpert
from handraise.kinds.base import Kind
from handraise.learning.adapters import Trainable, can_train
from handraise.learning.apprentice import BARE_KINDS
from handraise.models.base import Model
from handraise.models.local import LocalModel
from handraise.models.openai import OpenAIModel
from handraise.models.providers import PROVIDERS
from handraise.models.recorded import RecordedModel
from handraise.models.replicas import Cluster, RayModel
from handraise.policy.backbone import BackbonePolicy
from handraise.policy.base import Policy
from handraise.policy.margin import MarginPolicy
from handraise.policy.state import Seat
from handraise.questions.chat import chat_of
from handraise.questions.types import Row
from handraise.run import overflow
from handraise.run.apprentice import APPRENTICE
from handraise.run.student import STUDENT
from handraise.settings.team import Settings
from handraise.store.tasks import Task

MODEL_FORMS = ", ".join(
    ["local:HUB_ID_OR_FOLDER", *(f"{each}:NAME" for each in PROVIDERS), "openai:NAME@URL"]
)
NO_MODEL = f"name a model with --model: {MODEL_FORMS}, recorded or none"


def load_object(name: str) -> Any:
    """What `module:object` names, also in the working directory. A class is instantiated."""
    sys.path.append(str(Path.cwd()))
    try:
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"cannot load {name}: {error}") from error
    finally:
        sys.path.pop()
    return found() if isinstance(found, type) else found


def chosen_kind(kind: str | Kind | None) -> tuple[str | None, dict[str, Kind]]:
    """The name of what `--kind` gives and, if it is the user's own, the kind under that name."""
    if kind is None or (isinstance(kind, str) and ":" not in kind):
        return kind and kind.lower(), {}
    own = load_object(kind) if isinstance(kind, str) else kind
    if not all(hasattr(own, part) for part in ("name", "instruction", "extract", "grade")):
        raise InputError(f"{kind!r} is no kind: subclass Kind, with a `name`, `instruction` and `extract`")
    return own.name, {own.name: own}


def _cluster(settings: Settings, parts: Sequence[object]) -> Cluster | None:
    if not settings.ray:
        if settings.replicas or settings.replica_size:
            raise InputError("--replicas and --replica-size need --ray")
        return None
    named = {part for part in parts if isinstance(part, str) and part.startswith("local:")}
    given = {part for part in parts if isinstance(part, LocalModel)}
    return Cluster(
        settings.ray, settings.replicas, settings.replica_size, len(named) + len(given), settings.timeout
    )


class Roster:
    """Who is on a team. Names are resolved once, so that agents share one copy of a model."""

    def __init__(
        self,
        settings: Settings,
        models: Sequence[str | Model],
        expert: str | Expert | Model,
        policy: str | Policy,
        backbone: str | Model | None,
        metered: Callable[[Model], Model],
        apprentices: Collection[str] | None = None,
    ) -> None:
        """`apprentices` names the models that have been trained as such. With None, no model can be one."""
        self._settings, self._metered = settings, metered
        self.used: dict[str, Model] = {}
        self._cluster = _cluster(settings, [*models, backbone, expert])
        self.is_named = bool(models)
        """Without that, it only checks answers that callers bring."""
        self.replays = "recorded" in models
        self.members = [self._model(model) for model in models if model not in ("recorded", "none")]
        self.names = [*["recorded"] * self.replays, *(member.name for member in self.members)]
        if len(self.members) > settings.agents:
            raise InputError(f"{len(self.members)} models need --agents {len(self.members)} or more")
        named_backbone = self._model(backbone) if backbone else None
        self.trainee = self._find_trainee(named_backbone, apprentices or ())
        self.apprentice: Model | None = None
        """The trainee, where it keeps its place from one adapter to the next."""
        may_have_one = apprentices is not None and policy == "value" and settings.protocol != "paper"
        if (
            self.trainee
            and may_have_one
            and (settings.train_weights or self.trainee.name in (apprentices or ()))
        ):
            self.apprentice = self.trainee
            if (others := [each for each in self.members if each is not self.trainee]) or self.replays:
                self.members = others
        self.backbone = named_backbone or next(iter(self.members), None)
        self._expert, self._is_stored = self._find_expert(expert), expert == "stored"
        self.has_expert = expert != "none"
        self.policy = self._find_policy(policy)
        """None for the value policy, which is whatever has been learned."""

    @property
    def member_names(self) -> list[str]:
        """Without an apprentice that has joined others, so that its coming leaves their work and lessons."""
        return [*["recorded"] * self.replays, *(member.name for member in self.members)]

    def with_trainee(self, model: Trainable) -> Self:
        """The same team, with another copy of the model that is trained."""
        other = copy.copy(self)
        other.trainee, other.apprentice = model, self.apprentice and model
        other.members = [model if each is self.trainee else each for each in self.members]
        other.backbone = model if self.backbone is self.trainee else self.backbone
        return other

    def expert(self, rows: Iterable[Row], tasks: Iterable[Task] = ()) -> Expert | None:
        """Whom a run puts its tickets to. With None, they wait in the inbox."""
        return StoredExpert(rows, tasks) if self._is_stored else self._expert

    @property
    def asks_a_model(self) -> bool:
        return hasattr(self._expert, "model")

    def can_seat(self, row: Row) -> bool:
        if row.draft or row.question.has_own_draft:
            return row.draft is not None
        return self.is_named and bool(row.drafts or not self.replays)

    def check(self, row: Row) -> Row:
        if self.replays and not (row.drafts or row.draft or row.question.is_blank):
            raise InputError(f"question {row.id}: --model recorded needs the row's `drafts`")
        return row

    def check_single(self, row: Row) -> Row:
        """A file may hold drafts for another run. One question's would be dropped in silence."""
        if not (self.is_named or row.draft):
            raise InputError(NO_MODEL)
        if row.drafts and not self.replays:
            raise InputError(
                "`drafts` are read only by the model `recorded`; add --model recorded, or leave them out"
            )
        return self.check(row)

    def seat(
        self, row: Row, student: bool, adapter: int | None = None
    ) -> tuple[tuple[Seat, ...], dict[int, Model]]:
        """A question's seats and the model in each. Models take turns at the seats that recordings leave.

        With the version of its `adapter`, the apprentice takes the last seat.
        """
        agents, question, own = self._settings.agents, row.question, [row.draft] if row.draft else []
        apprentice = None if adapter is None else self.apprentice
        is_alone = apprentice in self.members
        if apprentice:  # more samples of a bare answer would only estimate the chance that it states
            agents = 0 if is_alone and question.kind in BARE_KINDS else agents - 1
        # A call of a guarded function has no conversation from which a model could propose it.
        members = self.members if not question.chat or chat_of(question).messages else []
        replayed = row.drafts[: max(0, agents - len(own) - len(members))] if self.replays else ()
        live = [members[i % len(members)] for i in range(len(own), agents - len(replayed)) if members]
        tries = 1 if own or question.chat else self._settings.rounds  # neither is for the team to revise
        seats = [Seat(draft.model, 1, proposes=draft is row.draft) for draft in (*own, *replayed)]
        seats += [Seat(member.name, tries, adapter=adapter if is_alone else None) for member in live]
        models = [*map(RecordedModel, (*own, *replayed)), *map(self._metered, live)]
        if apprentice:  # the caps and prices are for the models that it has joined
            seats.append(Seat(APPRENTICE, 1, adapter=adapter, is_apprentice=True))
            models.append(self._metered(apprentice) if is_alone else apprentice)
        return (*[STUDENT] * student, *seats), dict(enumerate(models, int(student)))

    @property
    def first_member(self) -> Model:
        if not self.members:
            raise InputError(f"--shadow needs a model whose replies it passes on: {MODEL_FORMS}")
        return self._metered(self.members[0])

    def _find_trainee(self, backbone: Model | None, apprentices: Collection[str]) -> Trainable | None:
        """An apprentice goes first and then, under --train-weights, a local model before a server's."""
        found = [each for each in ([backbone] if backbone else self.members) if can_train(each)]
        prefers_local = self._settings.train_weights
        return min(
            found,
            key=lambda each: (
                each.name not in apprentices,
                prefers_local and not isinstance(each, LocalModel),
            ),
            default=None,
        )

    def _model(self, spec: str | Model) -> Model:
        if not isinstance(spec, str):
            if not hasattr(spec, "reply") or not hasattr(spec, "name"):
                raise InputError(f"{spec!r} is no model: it needs a `name` and an async `reply`")
            return self.used.setdefault(f"{spec.name} {id(spec)}", self._hosted(spec))
        if spec not in self.used:
            back_end, _, name = spec.partition(":")
            if back_end == "local" and name:
                source = str(Path(name).resolve()) if Path(name).is_dir() else name
                self.used[spec] = self._hosted(LocalModel(source))
            elif back_end in PROVIDERS:
                name, at, url = name.partition("@http")
                options = self._settings.model_dump(include={"concurrency", "timeout", "adapter_dir"})
                self.used[spec] = OpenAIModel(
                    name, f"http{url}" if at else None, provider=back_end, **options
                )
                if not at and "@" in name[1:] and any(mark in name.rpartition("@")[2] for mark in ":/."):
                    raise InputError(f"the server's address in {spec!r} must begin with http:// or https://")
            else:
                raise InputError(f"unknown model {spec!r}; write {MODEL_FORMS}, recorded or none")
        return self.used[spec]

    def _hosted(self, model: Model) -> Model:
        return RayModel.like(model, self._cluster) if self._cluster and type(model) is LocalModel else model

    def _find_expert(self, spec: str | Expert | Model) -> Expert | None:
        if spec in ("none", "stored", "inbox"):
            return None
        if spec == "terminal":
            return TerminalExpert()
        if isinstance(spec, str) and ":" not in spec:
            raise InputError(f"unknown expert {spec!r}; write inbox, terminal, stored, none, {MODEL_FORMS}")
        if not isinstance(spec, str) and hasattr(spec, "answer"):
            return spec  # type: ignore[return-value]
        return ModelExpert(self._metered(self._model(spec)))

    def _find_policy(self, spec: str | Policy) -> Policy | None:
        if spec == "value":
            return None
        if spec == "margin":
            return MarginPolicy()
        if spec == "backbone":
            if self.backbone is None:
                raise InputError(
                    "the backbone policy needs a model to read the state; name one with --backbone"
                )
            return BackbonePolicy(overflow.FittingBackbone(self.backbone.name, self._metered(self.backbone)))
        if isinstance(spec, str) and ":" not in spec:
            raise InputError(f"unknown policy {spec!r}; write value, margin, backbone or module:object")
        policy: Policy = load_object(spec) if isinstance(spec, str) else spec
        if not hasattr(policy, "plan") or not hasattr(policy, "name"):
            raise InputError(f"{spec!r} is no policy: it needs a `name` and an async `plan`")
        return policy
