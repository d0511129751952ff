"""Episodes whose drafts rest on an approved answer or an article that has changed since."""

from collections.abc import Sequence

from handraise.home import Home
from handraise.questions.types import wording_of
from handraise.run.episode import Episode


def outdated(home: Home, drafted: Sequence[Episode]) -> list[Episode]:
    """Those of them whose own answer must not go out. Only a process with the articles looks at those."""
    changed = {each.key for each in _on_old_articles(home, drafted)}
    return [each for each in drafted if each.key in changed or gives_old_answer(home, each)]


def gives_old_answer(home: Home, episode: Episode) -> bool:
    """What has gone out stays through a passing doubt, and changes only with the answer."""
    if not ((taken := episode.taken) and taken.approved and taken.answer) or episode.source not in (
        None,
        "team",
    ):
        return False
    library, scope = home.learner.librarian.stored(), episode.question.scope
    if episode.stage == "answered":
        return (
            library.is_outdated(taken.answer, scope) or library.find(wording_of(taken.answer), scope) is None
        )
    return not library.may_go_out(wording_of(taken.answer), scope)


def _on_old_articles(home: Home, drafted: Sequence[Episode]) -> list[Episode]:
    own = [each for each in drafted if each.state.drafts and each.source in (None, "team")]
    if not (own and home.knowledge.articles):
        return []
    now = home.prepare([each.state.undrafted_again() for each in own])
    return [
        each
        for each, state in zip(own, now, strict=True)
        if set(each.state.passages or ()) != set(state.passages or ())
    ]
