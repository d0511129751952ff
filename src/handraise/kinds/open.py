"""Free-form answers, which agree when each follows from the other."""

from collections.abc import Callable
from difflib import SequenceMatcher

from handraise.kinds.base import Kind
from handraise.kinds.open_details import conflict, readable
from handraise.kinds.open_prose import addressee, code, sentences, spelling
from handraise.models.thinking import visible_text
from handraise.questions.types import Question

SURE = 0.8
"""The least probability of entailment that counts."""

# Past any of these limits two answers differ, so no part of an answer goes unread.
MAX_CHARACTERS = 20_000
MAX_SENTENCES = 200
MAX_PASSAGE = 1_000
MAX_CLAIMS = 16

_CONTEXT = 200  # characters of the question, and of the sentence before a change

Judge = Callable[[str, str], float]
"""The probability that a claim (the second text) follows from a premise."""


def _default_judge(premise: str, claim: str) -> float:
    from handraise.models.entailment import SHARED

    return SHARED.probability(premise, claim)


class Open(Kind):
    """The whole reply is the answer. In doubt two answers differ, which only costs an ask."""

    name = "open"
    slow = True

    def __init__(self, judge: Judge = _default_judge) -> None:
        self._judge = judge

    def instruction(self, question: Question) -> str:
        return "Answer clearly and briefly."

    def extract(self, text: str, question: Question, *, cut_off: bool = False) -> str | None:
        return None if cut_off else visible_text(text).strip() or None

    def extract_trusted(self, text: str, question: Question) -> str | None:
        return text.strip() or None

    def same(self, first: str, second: str, question: Question) -> bool:
        first, second = sorted((first.strip(), second.strip()))
        if code(first) != code(second):
            return False
        if spelling(first) == spelling(second):
            return True
        if max(len(first), len(second)) > MAX_CHARACTERS:
            return False
        if len({addressee(first), addressee(second)} - {None}) > 1:
            return False
        claims = _claims(sentences(first), sentences(second), question.text[-_CONTEXT:])
        return claims is not None and all(self._judge(premise, claim) >= SURE for premise, claim in claims)


def _claims(first: list[str], second: list[str], asked: str) -> list[tuple[str, str]] | None:
    """Each changed sentence, after the passage that must entail it. None if they differ whatever it says.

    Shared sentences are left out, so one changed word weighs as much in a long answer as in a short one.
    """
    if max(len(first), len(second)) > MAX_SENTENCES:
        return None
    first_keys, second_keys = list(map(spelling, first)), list(map(spelling, second))
    if first_keys != second_keys and sorted(first_keys) == sorted(second_keys):
        return None  # The same steps in another order.
    claims = []
    for change, i, i_end, j, j_end in SequenceMatcher(None, first_keys, second_keys, False).get_opcodes():
        if change == "equal":
            continue
        ours, theirs = _passage(first[i:i_end]), _passage(second[j:j_end])
        if max(len(ours), len(theirs)) > MAX_PASSAGE:
            return None
        if conflict(ours, theirs, asked) or not readable(ours, theirs, asked):
            return None
        lead = f"{asked} {_passage(first[i - 1 : i])[-_CONTEXT:]}".strip()
        for passage, others in ((ours, second[j:j_end]), (theirs, first[i:i_end])):
            premise = f"{lead} {passage or _passage(first[i_end : i_end + 1])[:_CONTEXT]}"
            claims += [(premise, f"{lead} {_passage([other])}") for other in others]
    return claims if len(claims) <= MAX_CLAIMS else None


def _passage(parts: list[str]) -> str:
    return " ".join(f"{part}." if part[-1:].isalnum() else part for part in parts)
