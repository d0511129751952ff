"""What the run does for `json` answers: it judges their fields, and keeps remembered values out of them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from handraise.kinds.quoting import SourceText
from handraise.learning.fields import CASES_SHOWN, FieldModel
from handraise.learning.learner import Snapshot
from handraise.learning.tasks import task_of
from handraise.policy.state import Draft, State
from handraise.questions.json_values import flatten, parse, scalars
from handraise.run.episode import Episode
from handraise.run.prompts import Solved

COPIED = "copied_from_a_case"
"""A draft's signal, which its trace shows."""
LEAST_LESSONS, NEW_CASES = 10, 3
"""An unsure record is drafted again once the team has so many lessons, and so many nearest cases are new."""


def read_record(draft: Draft, state: State, solved: Sequence[Solved], model: FieldModel) -> Draft:
    """A record with a value from a case that it was shown, and not from its own question, is no answer."""
    draft = replace(draft, signals={**draft.signals, CASES_SHOWN: float(bool(solved))})
    if draft.answer is None or not (copied := _copied(draft.answer, state, solved, model)):
        return model.assessed(draft, state)
    return replace(
        draft, answer=None, signals={**draft.signals, COPIED: 1.0}, fields=dict.fromkeys(copied, 0.0)
    )


def _copied(answer: str, state: State, solved: Sequence[Solved], model: FieldModel) -> list[str]:
    if not solved:
        return []
    question = state.question
    own = SourceText(
        "\n".join([question.full_text, question.hint or "", *(each.text for each in state.passages or ())])
    )
    shown = [each.question.full_text for each in solved if each.question]
    cases = SourceText(
        "\n".join([*shown, *(str(value) for each in solved for value in scalars(parse(each.answer)))])
    )
    return [
        name
        for name, held in flatten(parse(answer)).items()
        if any(not own.holds(v) and cases.holds(v) and not model.is_category(name, v) for v in scalars(held))
    ]


def with_field_chances(states: Iterable[State], snapshot: Snapshot) -> list[State]:
    """The states, with their records' fields as they are judged now."""

    def assessed(state: State) -> State:
        if (model := snapshot.field_models.get(task_of(state.question))) is None or not state.drafts:
            return state
        return replace(state, drafts=tuple(model.assessed(draft, state) for draft in state.drafts))

    return [*map(assessed, states)]


def lacks_new_cases(episode: Episode, snapshot: Snapshot, tokens: int, price: float) -> bool:
    """Whether it would be asked for drafts that were written before its nearest cases were answered."""
    question, state = episode.question, episode.state
    if task_of(question) not in snapshot.field_models or state.proposal is not None:
        return False
    writers = [state.seats[draft.agent] for draft in state.drafts]
    if all(seat.free or seat.is_apprentice for seat in writers):  # neither is shown cases
        return False
    is_sure = episode.confidence is not None and 1 - episode.confidence <= price
    if is_sure or len(snapshot.learned.graded) < LEAST_LESSONS:
        return False
    nearest = {case.question.key for case in snapshot.similar(question, state.embedding, tokens)}
    return len(nearest - episode.recalled) >= (NEW_CASES if episode.recalled else 1)
