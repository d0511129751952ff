"""How likely each field of a drafted record is to be right, learned from the experts' records."""

import re
import threading
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from handraise.kinds.quoting import SourceText, is_usually_quoted
from handraise.kinds.record import Json
from handraise.learning.graded import Graded
from handraise.learning.logistic import Logistic
from handraise.learning.tasks import task_of
from handraise.numerics.probability import sigmoid
from handraise.policy.panel import DRAFT_ODDS, logit
from handraise.policy.state import AMISS, CONTRADICTED, EXPERT, Draft, State
from handraise.policy.vocabulary import Array
from handraise.questions.json_values import WHOLE, comparable, flatten, parse, scalars
from handraise.store.home_state import Moment

MOST_LESSONS, MOST_ROWS = 1_000, 30_000
MOST_WORDS = 2_000
PACE = 20
CASES_SHOWN = "cases_shown"
"""A draft's signal: it was written with remembered cases in view."""
CATEGORY = 5
"""A value that people have given so often to questions that do not hold it is a category, and no detail."""

ABSENT, QUOTED, UNQUOTED = 0.25, 1.0, 2.0
"""Before any lesson, a field's share in the doubt about its record."""
INVENTED = 0.2
"""The highest chance of a value that is not in its question, where its field's values nearly always are."""
CUES, CUE_PENALTY, FIELD_PENALTY = 16, 1.0, 2.0
_WORD = re.compile(r"\w+")

Roles = Mapping[str, Mapping[str, float] | None]


class _Reading:
    """A record beside the words of its question."""

    def __init__(self, text: str, answer: str) -> None:
        self.source, self.values = SourceText(text), flatten(parse(answer))
        self.words = _words(text)[:MOST_WORDS]
        self.parts = {name: _words(" ".join(map(str, scalars(value)))) for name, value in self.values.items()}
        self.used = Counter(word for words in self.parts.values() for word in set(words))

    @cached_property
    def unquoted(self) -> set[str]:
        return {
            name for name, value in self.values.items() if not all(map(self.source.holds, scalars(value)))
        }


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


class FieldModel:
    """A logistic regression on what experts have made of each word, and on each field's own record."""

    def __init__(self, kind: Json, lessons: Sequence[tuple[State, str]]) -> None:
        """Each lesson has the expert's record. The oldest come first."""
        self._fields, self._names = kind.shape.fields, kind.shape.named_fields
        self._place = {name: place for place, name in enumerate(self._names)}
        lessons = lessons[-MOST_LESSONS:]
        truths = [_Reading(state.question.full_text, answer) for state, answer in lessons]
        self._seen = Counter(word for truth in truths for word in set(truth.words))
        self._roles = defaultdict[str, Counter[str]](Counter)
        """For each word, how often it was part of each field."""
        for truth in truths:
            for name, words in truth.parts.items():
                for word in set(words) & set(truth.words):
                    self._roles[word][name] += 1
        self._given = Counter(name for truth in truths for name in truth.values)
        self._count = len(truths)
        unquoted = Counter(name for truth in truths for name in truth.unquoted)
        self._quoted = {
            name for name, given in self._given.items() if is_usually_quoted(given, unquoted[name])
        }
        self._unquoted = Counter(
            (name, value) for t in truths for name in t.unquoted for value in set(scalars(t.values[name]))
        )
        self._weights, self._offset = self._fit([state for state, _ in lessons], truths)

    def is_category(self, name: str, value: Any) -> bool:
        """Whether a field may have this value though the question does not hold it."""
        listed = self._fields[name].options if name in self._fields else ()
        return value in listed or self._unquoted[name, value] >= CATEGORY

    def assessed(self, draft: Draft, state: State) -> Draft:
        if draft.answer is None:
            return draft
        reading = _Reading(state.question.full_text, draft.answer)
        names, columns, prior = self._rows(draft, reading, None)
        invented = reading.unquoted & self._quoted
        highest = [INVENTED if name in invented else 0.9995 for name in names]
        chances = np.clip(sigmoid(prior + columns @ self._weights + self._offset), 0.001, highest).round(4)
        signals = {**draft.signals, AMISS: float(bool(invented or draft.signals.get(CONTRADICTED)))}
        return replace(draft, fields=dict(zip(names, chances.tolist(), strict=True)), signals=signals)

    def _fit(self, states: Sequence[State], truths: Sequence[_Reading]) -> tuple[Array, float]:
        penalty = np.r_[[CUE_PENALTY] * CUES, [FIELD_PENALTY] * 2 * len(self._names)]
        columns, priors, right, importance = [], [], list[bool](), list[float]()
        for state, truth in zip(reversed(states), reversed(truths), strict=True):
            drafts = {
                draft.answer: draft for draft in state.drafts if draft.answer and draft.member != EXPERT
            }
            for answer, draft in drafts.items():
                reading = _Reading(state.question.full_text, answer)
                names, rows, prior = self._rows(draft, reading, truth)
                columns.append(rows)
                priors.append(prior)
                right += [comparable(reading.values.get(n)) == comparable(truth.values.get(n)) for n in names]
                importance += [1 / len(drafts)] * len(names)
            if len(right) * max(1, len(penalty) / 50) > MOST_ROWS:
                break
        if not right:
            return np.zeros(len(penalty)), 0.0
        model = Logistic(np.concatenate(columns), np.array(right), np.concatenate(priors), penalty)
        weights = model.fit(counts := np.array(importance))
        return weights, _keeping_the_doubt(model.offset, model.scores(weights), counts)

    def _rows(self, draft: Draft, reading: _Reading, own: _Reading | None) -> tuple[list[str], Array, Array]:
        """Each field's name, columns and prior logit. A lesson's `own` answer is left out of the counts."""
        names = [*dict.fromkeys([*self._names, *reading.values])] or [WHOLE]
        roles = {word: self._role(word, own) for word in reading.words}
        spare = [word for word in roles if word not in reading.used]
        columns, doubts = np.zeros((len(names), CUES + 2 * len(self._names)), np.float32), []
        for row, name in zip(columns, names, strict=True):
            is_present = name in reading.values
            if is_present:
                row[:9] = self._cues_of_value(name, reading, roles)
            else:
                row[9:14] = self._cues_of_absence(name, spare, roles)
            row[14 + is_present] = 1 - draft.signals.get(CASES_SHOWN, 0.0)
            if name in self._place:
                row[CUES + 2 * self._place[name] + is_present] = 1
            is_listed = name in self._fields and self._fields[name].options
            doubts.append(ABSENT if not is_present else QUOTED if is_listed or not row[1] else UNQUOTED)
        whole = DRAFT_ODDS / (1 + DRAFT_ODDS) if draft.confidence is None else draft.confidence
        return names, columns, logit(whole ** (np.array(doubts) / sum(doubts)))

    def _role(self, word: str, own: _Reading | None) -> Mapping[str, float] | None:
        """The share of a word's uses in which it was part of each field. None for a new word."""
        if not (seen := self._seen[word] - (own is not None)):
            return None
        counts = self._roles.get(word) or Counter[str]()
        return {
            name: (count - (own is not None and word in own.parts.get(name, ()))) / (seen + 0.5)
            for name, count in counts.items()
        }

    def _cues_of_value(self, name: str, reading: _Reading, roles: Roles) -> list[float]:
        words = reading.parts[name]
        known = [role for word in words if (role := roles.get(word)) is not None]
        own = [role.get(name, 0.0) for role in known]
        beside = [
            roles[other]
            for pair in pairwise(reading.words)
            for word, other in (pair, pair[::-1])
            if word in words and other not in reading.used
        ]
        return [
            1,
            name in reading.unquoted,
            any(reading.used[word] > 1 for word in words),
            len(known) / max(1, len(words)),
            2 * max(own, default=0.0),
            2 * (1 - min(own, default=1.0)),
            2 * max((s for role in known for other, s in role.items() if other != name), default=0.0),
            2 * max((role.get(name, 0.0) for role in beside if role), default=0.0),
            None in beside,
        ]

    def _cues_of_absence(self, name: str, spare: Sequence[str], roles: Roles) -> list[float]:
        usual = self._given[name] / (self._count + 1)
        is_new = any(roles[word] is None for word in spare)
        return [
            1,
            3 * max((role.get(name, 0.0) for word in spare if (role := roles[word])), default=0.0),
            3 * max((role.get(name, 0.0) for role in roles.values() if role), default=0.0),
            is_new,
            3 * usual * is_new,
        ]


def _keeping_the_doubt(prior: Array, scores: Array, counts: Array) -> float:
    """The offset at which the lessons' fields hold no less doubt in all than they did before the fit.

    So this model says where the errors are. That they are few is for the policy to learn, from the same
    lessons, and would otherwise be counted twice.
    """
    offsets = np.linspace(0, -8, 161)
    doubt = counts @ sigmoid(-prior)
    return float(next((each for each in offsets if counts @ sigmoid(-scores - each) >= doubt), offsets[-1]))


class FieldTrainer:
    """Keeps one task's field model, and fits it again once one lesson in twenty is new."""

    def __init__(self, task: str, kind: Json) -> None:
        self._task, self._kind, self._fitting = task, kind, threading.Lock()
        self._model: FieldModel | None = None
        self._seen, self._limits = set[str](), (0, -1)

    def model(self, graded: Sequence[Graded], moment: Moment, through: int | None, refit: bool) -> FieldModel:
        """Without `refit` it is the last one fitted. A frozen team uses the answers up to `through`."""
        limits = (moment.epoch, -1 if through is None else through)
        if self._model and limits == self._limits and not refit:
            return self._model
        own = [each for each in graded if each.expert and task_of(each.lesson.state.question) == self._task]
        own = [each for each in own if through is None or each.answer <= through]
        names = {each.name for each in own}
        with self._fitting:
            if not self._model or limits != self._limits or PACE * len(names ^ self._seen) > len(self._seen):
                states = [each.lesson.state for each in own]
                answers = (self._kind.extract_trusted(e.expert, e.lesson.state.question) for e in own)
                lessons = [(state, answer) for state, answer in zip(states, answers, strict=True) if answer]
                self._model, self._seen, self._limits = FieldModel(self._kind, lessons), names, limits
            return self._model
