"""Approved answers in an episode: the student's choice, and what it does to the other drafts."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from handraise.knowledge.search import SYSTEM_PROMPT
from handraise.learning.approved.librarian import Librarian
from handraise.learning.approved.library import Approved
from handraise.learning.learner import Snapshot
from handraise.policy.state import Draft, State
from handraise.questions.types import wording_of
from handraise.run.draft_reading import answers_more
from handraise.run.episode import Episode

if TYPE_CHECKING:
    from handraise.learning.memory.student import Guess

LEAST_CONFIDENCE = 0.15
"""Below it, the student says that no approved answer fits."""
WORTH_REDRAFTING = 0.5
"""Drafts that were written without a choice this likely in view are no evidence against it."""


def may_use(answer: Approved, state: State, snapshot: Snapshot) -> bool:
    """Not while it is in doubt, nor against a passage that its reviewers have not seen."""
    if not (answer.may_go_out and answer.serves(state.question.scope)):
        return False
    return not (state.passages and snapshot.support.outranks(state.passages, answer.text, answer.read_with))


def with_choice(state: State, guess: "Guess | None", snapshot: Snapshot) -> State:
    """The state with the student's choice as its first draft. The others stay if they bear on it."""
    first, scope = _students_draft(state, guess, snapshot), state.question.scope
    others = [_with_choice_in_view(draft, first, state, snapshot) for draft in state.drafts[1:]]
    seen = {wording for draft in others for wording in draft.offered}
    is_likely = guess is not None and bool(guess.label) and guess.confidence >= WORTH_REDRAFTING
    missed_the_choice = is_likely and bool(first.offered) and first.offered[0] not in seen
    if missed_the_choice or not all(snapshot.library.may_go_out(wording, scope) for wording in seen):
        return replace(state, drafts=(first,), history=state.history[:1])
    return replace(state, drafts=_regrouped(first, others))


def withheld_wording(state: State) -> str | None:
    """Of an approved answer that the student chose, but may not give."""
    first = state.drafts[0] if state.drafts and state.seats[0].free else None
    return wording_of(first.text) if first and first.text and first.answer is None else None


def is_outvoted(episode: Episode) -> bool:
    """Whether models have seen the student's choice, and none has given it."""
    taken, state = episode.taken, episode.state
    voters = [
        draft
        for draft in state.drafts
        if episode.wording in draft.offered and not state.seats[draft.agent].free
    ]
    return bool(taken and voters) and all(draft.answer != (taken and taken.answer) for draft in voters)


def hold_back_outranked(states: Iterable[State], snapshot: Snapshot, librarian: Librarian) -> None:
    """An answer that an article has outranked waits for a reviewer, in every process."""
    for state in states:
        wording = withheld_wording(state)
        if (
            wording
            and (answer := snapshot.library.find(wording, state.question.scope))
            and not answer.failures
        ):
            articles = (each for each in state.passages or () if each.source != SYSTEM_PROMPT)
            if against := [
                p for p in articles if snapshot.support.outranks([p], answer.text, answer.read_with)
            ]:
                librarian.hold_back(answer, against)


def quoted_in(state: State) -> set[str]:
    """The wordings of the approved answers that its drafts may repeat."""
    quoted = set[str]()
    for draft in state.drafts:
        if not state.seats[draft.agent].free:
            quoted.update(draft.offered)
        if draft.approved:
            quoted.add(wording_of(draft.answer or draft.text))
    return quoted


def _students_draft(state: State, guess: "Guess | None", snapshot: Snapshot) -> Draft:
    """Its `offered` is the shortlist from which the agents choose."""
    blank, by_id = Draft(0, state.seats[0].member, "", None, None), snapshot.library.by_id
    if guess is None:
        return blank
    found = {label: by_id.get(int(label)) for label in (guess.label, *guess.shortlist) if label}
    live = {label: a for label, a in found.items() if a and a.is_live and a.serves(state.question.scope)}
    usable = {label: answer for label, answer in live.items() if may_use(answer, state, snapshot)}
    blank = replace(blank, offered=tuple(answer.wording for answer in usable.values()))
    if guess.label not in live or guess.confidence < LEAST_CONFIDENCE or guess.is_near_miss:
        return blank
    text = live[guess.label].text
    if guess.label not in usable:
        return replace(blank, text=text, approved=True) if guess.confidence >= WORTH_REDRAFTING else blank
    cites = snapshot.support.cited(text, state.passages or ())
    return replace(
        blank,
        text=text,
        answer=text,
        group=0,
        confidence=guess.confidence,
        approved=True,
        cites=cites,
        wants_vote=guess.has_new_words,
    )


def _regrouped(choice: Draft, others: Sequence[Draft]) -> tuple[Draft, ...]:
    """The drafts that give the student's choice share its group, and the rest keep theirs."""
    unused = max((draft.group or 0 for draft in others), default=-1) + 1
    group = next((draft.group for draft in others if draft.answer == choice.answer), unused)
    return tuple(
        replace(draft, group=group) if draft.answer and draft.answer == choice.answer else draft
        for draft in (choice, *others)
    )


def _with_choice_in_view(draft: Draft, choice: Draft, state: State, snapshot: Snapshot) -> Draft:
    """A draft may have stated an answer before that was approved."""
    if (
        draft.approved
        or not (draft.answer and choice.answer)
        or answers_more(draft.answer, choice.answer, state)
    ):
        return draft
    agrees = snapshot.support.kind.states(draft.answer, choice.answer, state.question, ask=False)
    return (
        replace(
            draft, answer=choice.answer, approved=True, offered=(*draft.offered, wording_of(choice.answer))
        )
        if agrees
        else draft
    )
