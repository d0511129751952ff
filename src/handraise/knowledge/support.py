"""What passages say of an answer: which it rests on, and whether one outranks it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from handraise.kinds.open import Open
from handraise.kinds.open_details import details
from handraise.kinds.open_prose import sentences, spelling
from handraise.knowledge.search import SYSTEM_PROMPT
from handraise.models.detector import Encode
from handraise.questions.types import Passage, Question, wording_of

SAME_SUBJECT = 0.5
"""The similarity from which two sentences speak of the same thing."""


def wordings_in(passages: Sequence[Passage]) -> list[str]:
    return [wording_of(sentence) for passage in passages for sentence in sentences(passage.text)]


@dataclass(frozen=True, slots=True)
class Support:
    kind: Open
    encode: Encode

    def cited(self, answer: str, passages: Sequence[Passage]) -> tuple[int, ...]:
        """The positions of those that speak of what the answer does."""
        return tuple(i for i, passage in enumerate(passages) if self._on_its_subject(answer, passage))

    def signals(self, answer: str, passages: Sequence[Passage], question: Question) -> dict[str, float]:
        """Cues for the policy. This may call the judge."""
        text = "\n\n".join(f"{passage.heading}\n{passage.text}".strip() for passage in passages)
        cues = {"supported": float(self.kind.states(text, answer, question))}
        if any(passage.source != SYSTEM_PROMPT for passage in passages):
            cues["unsupported_detail"] = float(not details(answer) <= details(f"{text} {question.full_text}"))
        return cues

    def outranks(self, passages: Sequence[Passage], answer: str, read_with: Collection[str] = ()) -> bool:
        """Whether they say something else on its subject, which the people who gave it have not seen."""
        said = spelling(answer)
        return any(
            wording_of(sentence) not in read_with and spelling(sentence) not in said
            for passage in passages
            for sentence in self._on_its_subject(answer, passage)
        )

    def _on_its_subject(self, answer: str, passage: Passage) -> list[str]:
        theirs, claims = sentences(passage.text), self.kind.claims(answer)
        if not (theirs and claims):
            return []
        under_heading = [f"{passage.heading}: {each}" if passage.heading else each for each in theirs]
        vectors = np.array(self.encode([*theirs, *under_heading])) @ np.array(self.encode(claims)).T
        nearest = vectors.max(axis=1).reshape(2, -1).max(axis=0)
        return [sentence for sentence, near in zip(theirs, nearest, strict=True) if near >= SAME_SUBJECT]
