"""Takes from a reply's sentences what commits to nothing: greetings, praise, sympathy and offers of help."""

import re
from importlib.resources import files

from handraise.kinds.open_details import details
from handraise.models.detector import Detector, Encode

LONGEST = 140
"""Characters. One vector cannot vouch for every word of a longer clause."""

_CLAUSE_END = re.compile(r"(?<=[,;:!] )|(?<= [-–] )|(?<=—)(?! )|(?<=— )")
_EDGES = " ,;:.!-–—"


class SmallTalk:
    def __init__(self, encode: Encode | None) -> None:
        self._detector = Detector(encode, files(__package__) / "small_talk.toml")

    def detect(self, clause: str) -> bool:
        """One with a figure, an address or code is never small talk."""
        clause = clause.strip(_EDGES)
        if len(clause) > LONGEST or "`" in clause or details(clause):
            return False
        return self._detector.detect(clause)

    def trim(self, sentence: str) -> str:
        """The sentence less its leading and trailing small talk. Empty if there is nothing else.

        Each clause is read alone, since "Sorry about that, we will refund it" reads as sympathy on the whole.
        """
        clauses = [clause for clause in _CLAUSE_END.split(sentence) if clause]
        first, end = 0, len(clauses)
        while first < end and self.detect(clauses[first]):
            first += 1
        while end > first + 1 and self.detect(clauses[end - 1]):
            end -= 1
        kept = "".join(clauses[first:end])
        follows_comma = first > 0 and clauses[first - 1].endswith(", ")
        if follows_comma and kept.istitle() and self.detect(sentence):  # a name, as in "Best regards, Sam"
            return ""
        return kept.rstrip(_EDGES) if end < len(clauses) else kept
