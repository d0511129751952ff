"""Free-form answers, which agree when they commit to the same things."""

from collections.abc import Callable

from handraise.kinds.base import Kind
from handraise.kinds.open_details import conflict, details, qualifies
from handraise.kinds.open_prose import code, passage, sentences, spelling
from handraise.kinds.small_talk import SmallTalk
from handraise.models.detector import Encode
from handraise.models.judge import ModelJudge
from handraise.models.thinking import visible_text
from handraise.questions.conversation import brief
from handraise.questions.json_values import comparable, find_json, is_mostly_json
from handraise.questions.types import Question

SURE = 0.8
"""The least probability that counts, from a `Judge`."""
MAX_CHARACTERS = 20_000
"""A longer answer agrees only with its own sentences, so that no part of it goes unread."""
QUESTION_CHARACTERS = 600
"""Of a longer question, a judge reads the end."""

Judge = Callable[[str, str], float]
"""The probability that a claim (the second text) follows from a premise. Both begin with the question."""


class Open(Kind):
    """The whole reply is the answer. In doubt two answers differ, which only costs an ask.

    Answers in different words go to `judge` or else to `model`. Small talk is found with `encode`.
    """

    name = "open"
    slow = True

    def __init__(
        self, judge: Judge | None = None, *, encode: Encode | None = None, model: ModelJudge | None = None
    ) -> None:
        self._judge, self._model, self._small_talk = judge, model, SmallTalk(encode)

    def instruction(self, question: Question) -> str:
        return "Answer clearly and briefly."

    def extract(self, text: str, question: Question, *, cut_off: bool = False) -> str | None:
        answer = visible_text(text).strip()
        return None if cut_off or (is_mostly_json(answer) and _data(answer) is None) else answer or None

    def extract_trusted(self, text: str, question: Question) -> str | None:
        return text.strip() or None

    def claims(self, text: str) -> list[str]:
        """The sentences less their small talk. A text that is all small talk is kept whole."""
        whole = sentences(text)
        if len(text) > MAX_CHARACTERS:
            return whole
        return [claim for claim in map(self._small_talk.trim, whole) if claim] or whole

    def states(self, reply: str, answer: str, question: Question, *, ask: bool = True) -> bool:
        """Whether the reply commits to all that the answer does. It may say more."""
        checked = self._check(reply, answer, question)
        return ask and self._ask(reply, answer, question) if checked is None else checked

    def same(self, first: str, second: str, question: Question) -> bool:
        if (data := _data(first)) is not None:
            return data == _data(second)
        # The shorter is the likelier to lack something, which spares the second call.
        shorter, longer = sorted((first.strip(), second.strip()), key=lambda text: (len(text), text))
        ways = [(shorter, longer), (longer, shorter)]
        checked = [self._check(*way, question) for way in ways]
        if False in checked or code(first) != code(second):
            return False
        return all(known or self._ask(*way, question) for way, known in zip(ways, checked, strict=True))

    def _check(self, reply: str, answer: str, question: Question) -> bool | None:
        """What code can tell. None if it takes a judge."""
        if (data := _data(answer)) is not None:
            return data == _data(reply)
        if not set(code(answer)) <= set(code(reply)):
            return False
        if _spellings(reply) == _spellings(answer) or spelling(reply) == spelling(answer):
            return True
        if max(len(reply), len(answer)) > MAX_CHARACTERS:
            return False
        said, wanted = self.claims(reply), self.claims(answer)
        if self._repeats(said, wanted) or self._repeats(sentences(reply), wanted):
            return True
        differs = conflict(passage(said), passage(wanted), question.text)
        return False if differs or any(qualifies(claim, said) for claim in wanted) else None

    def _repeats(self, said: list[str], wanted: list[str]) -> bool:
        """Whether the claims stand word for word and in order, with nothing that may bend them.

        A heading ("For members:") before a claim may, and so may another figure between two.
        """
        found, under_heading = 0, False
        for sentence in said:
            if not under_heading and self._is_claim(spelling(sentence), spelling(wanted[found])):
                found += 1
                if found == len(wanted):
                    return True
            elif found and details(sentence):
                return False
            elif sentence.endswith(":") and not self._small_talk.detect(sentence):
                under_heading = True
        return False

    def _is_claim(self, sentence: str, claim: str) -> bool:
        """Only small talk may lead up to one ("I am glad to say that"), since other words may deny it."""
        short, long = sorted((sentence, claim), key=len)
        if not long.endswith(f" {short}"):
            return short == long
        lead = long.removesuffix(short)
        return len(lead.split()) > 2 and "," not in lead and self._small_talk.detect(lead)

    def _ask(self, reply: str, answer: str, question: Question) -> bool:
        """Only about the claims that the reply lacks, or a judge would overlook them among the rest."""
        claims, said = self.claims(answer), set(map(spelling, self.claims(reply)))
        claimed = passage([claim for claim in claims if spelling(claim) not in said] or claims)
        asked = brief(question).full_text[-QUESTION_CHARACTERS:]
        if self._judge:
            return self._judge(f"{asked} {reply}", f"{asked} {claimed}") >= SURE
        return self._model is not None and self._model.states(reply, claimed, asked)


def _data(text: str) -> str | None:
    """The value of a reply that is JSON, fenced or not, as a prompt may ask for."""
    try:
        return comparable(find_json(text)) if is_mostly_json(text) else None
    except ValueError:
        return None


def _spellings(text: str) -> list[str]:
    return [spelling(sentence) for sentence in sentences(text)]
