"""The free-text questions that people keep being asked, in groups: the list of articles to write."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from handraise.home import Home
from handraise.inbox.ticket import Example
from handraise.knowledge.search import Vectors
from handraise.learning.approved.library import Library
from handraise.numerics.clustering import average_linkage
from handraise.store import gaps, questions
from handraise.store.database import Stored
from handraise.store.tickets import ticket_id

LATEST = 2_000
"""So many tickets are grouped. The work grows with its square."""
ALIKE = 0.6
"""The least mean similarity between the questions of two groups that are joined."""
COVERS = 0.65
"""The least similarity between a group's centre and a text on its subject."""
SMALLEST, TYPICAL, RECENT = 3, 3, 10


@dataclass(frozen=True, slots=True)
class Gap:
    size: int
    """The tickets in it."""
    waiting: int
    """Those that are still open."""
    questions: Sequence[Example]
    """The most typical."""
    approved: int | None
    """The id of an approved answer on its subject."""
    article: str | None
    """The path and heading of an article on its subject."""


def find_gaps(home: Home, count: int) -> list[Gap]:
    """The largest first. It reads stored vectors, so a home with no encoder has none."""
    with home.database.read() as connection:
        asked = gaps.asked(connection, LATEST)
        spared = gaps.spared(connection, LATEST) if asked else []
    asked, vectors = _embedded(home, asked)
    if len(asked) < SMALLEST:
        return []
    library = home.learner.librarian.stored()
    spared, theirs = _embedded(home, [row for row in spared if library.may_go_out(row.wording, row.scope)])

    found: list[Gap] = []
    for members in groups_of(vectors):
        rows, mean = [asked[i] for i in members], vectors[members].mean(axis=0)
        alike = [spared[i] for i in np.flatnonzero(theirs @ mean >= ALIKE)] if spared else []
        if len(found) < count and not _is_taken_over(rows, alike):
            typical = [rows[i] for i in np.argsort(-vectors[members] @ mean, kind="stable")]
            found.append(_describe(home, library, typical, mean / np.linalg.norm(mean)))
    return found


def groups_of(vectors: Vectors, alike: float = ALIKE) -> list[list[int]]:
    """The positions of each group's unit vectors, the largest group first."""
    groups = [group for group in average_linkage(vectors, alike) if len(group) >= SMALLEST]
    return sorted(groups, key=len, reverse=True)


def _embedded(home: Home, rows: Sequence[Stored]) -> tuple[list[Stored], Vectors]:
    stored = home.embeddings.stored(row.key for row in rows)
    kept = [row for row in rows if row.key in stored]
    return kept, np.array([stored[row.key] for row in kept], np.float32)


def _is_taken_over(asked: Sequence[Stored], spared: Sequence[Stored]) -> bool:
    """Whether approved answers have taken most of the subject's latest questions."""
    latest = sorted([*asked, *spared], key=lambda row: (row.created, row.key))[-RECENT:]
    to_people = {row.key for row in asked}
    return sum(row.key not in to_people for row in latest) > len(latest) / 2


def _describe(home: Home, library: Library, typical: Sequence[Stored], centre: Vectors) -> Gap:
    with home.database.read() as connection:
        shown = [
            Example(ticket_id(row.key), questions.load(connection, row.key).text) for row in typical[:TYPICAL]
        ]
    index = home.knowledge.articles.now() if home.knowledge.articles else None
    passage = _nearest(index.vectors, centre) if index else None
    return Gap(
        len(typical),
        sum(row.waits for row in typical),
        shown,
        _approved_for(home, library, typical, centre),
        str(index.passages[passage]) if index and passage is not None else None,
    )


def _approved_for(home: Home, library: Library, rows: Sequence[Stored], centre: Vectors) -> int | None:
    """The one that people gave these questions most often, or else one whose text is on their subject."""
    given = (library.find(row.wording, row.scope) for row in rows if row.wording)
    if counts := Counter(each.id for each in given if each and each.is_live):
        return counts.most_common(1)[0][0]
    scopes = {row.scope for row in rows}
    live = [each for each in library.by_id.values() if each.is_live and any(map(each.serves, scopes))]
    nearest = _nearest(np.array(home.embeddings.of_texts([each.text for each in live])), centre)
    return None if nearest is None else live[nearest].id


def _nearest(vectors: Vectors, centre: Vectors) -> int | None:
    if not len(vectors):
        return None
    scores = vectors @ centre
    return int(scores.argmax()) if scores.max() >= COVERS else None
