"""What an agent is shown of the experts' earlier answers."""

from collections.abc import Sequence

from handraise.learning.learner import Snapshot
from handraise.learning.memory.cases import Case
from handraise.models.recorded import estimate_tokens
from handraise.policy.state import State
from handraise.questions.types import wording_of
from handraise.run.approved import may_use
from handraise.run.prompts import Solved
from handraise.store.scopes import is_end_user


def recall(snapshot: Snapshot, tokens: int, state: State) -> Sequence[Solved]:
    """The nearest comes last. Only the reviewer's words leave a scope, and never those of who asked."""
    question, kind = state.question, snapshot.kind(state.question)
    if question.chat:  # which reaches the model unchanged
        return ()
    cases = snapshot.similar(question, state.embedding, tokens)
    if question.kind == "open":
        return _for_free_text(snapshot, tokens, state, cases)
    # A bare label or letter says nothing without its question, so such a case stays in its scope.
    is_bare = bool(kind.allowed(question)) or question.kind == "tags"
    return [
        Solved(case.question.key, case.question, case.reply(kind))
        if case.question.scope == question.scope
        else Solved(case.question.key, None, case.reply(kind))
        for case in cases
        if case.question.scope == question.scope or not is_bare
    ]


def _for_free_text(snapshot: Snapshot, tokens: int, state: State, cases: Sequence[Case]) -> list[Solved]:
    """Approved answers as they now read, the student's shortlist first, and then the scope's other cases.

    What one end user was told was true of them then, so it is not shown as if it still were.
    """
    scope, library, passages = state.question.scope, snapshot.library, state.passages or ()
    shortlist = state.drafts[0].offered if state.drafts and state.seats[0].free else ()
    found = [library.find(wording, scope) for wording in shortlist]
    examples = []
    for case in reversed(cases):
        is_own = case.question.scope == scope and not is_end_user(scope)
        if answer := library.find(wording_of(case.solution), scope):
            found.append(answer)
        elif is_own and not snapshot.support.outranks(passages, case.solution):
            examples.append(Solved(case.question.key, case.question, case.solution))
    texts = dict.fromkeys(answer.text for answer in found if answer and may_use(answer, state, snapshot))

    shown: list[Solved] = []
    for each in (*(Solved(None, None, text) for text in texts), *examples):
        size = estimate_tokens((each.question.full_text if each.question else "") + each.answer)
        if size <= tokens or (tokens and not shown and each.is_approved):  # the likeliest, however long
            shown.append(each)
            tokens = max(0, tokens - size)
    return shown[::-1]
