"""Short answers: a name, a date, a few words."""

import re
import unicodedata

from handraise.kinds.base import Kind
from handraise.kinds.reading import MAX_ANSWER, UNCLEAR, find_answer, is_open, statements
from handraise.questions.types import Question

# A full stop after a short capitalised word may end an abbreviation: "St. Louis", "J. S. Bach".
_ABBREVIATIONS = ("[A-Z]", "[A-Z][a-z]", "Mrs|Gen|Col|Sgt|Rev|Sen|Gov|Inc|Ltd", "Prof|Capt|Corp|Bros")
_EXPLANATION = re.compile(
    "".join(rf"(?<!\b(?:{short}))" for short in _ABBREVIATIONS) + r"\.\s+(?=[A-Z])|,? because "
)
_PAIRS = {'"': '"', "'": "'", "“": "”", "‘": "’", "`": "`", "*": "*", "_": "_"}
_QUOTES = str.maketrans("“”‘’", "\"\"''")
_DATA = re.compile(r"[\[\]{}]|^\(")
_DATA_TOKEN = re.compile(r""""((?:[^"\\]|\\.)*+)"|'((?:[^'\\]|\\.)*+)'|([\w.]++|\S)""")
_WORD = re.compile(r"""["'`]*+([^\W\d_]++(?:['-][^\W_]++)*+)["'`.,;!?]*+""")
_INITIALS = re.compile(r"((?:[^\W\d_]\.)++[^\W\d_]?),?")
_NO_ANSWER = re.compile(
    r"\bI(?:(?: do not| don['’]t) know| (?:cannot|can['’]t) (?:help|answer|assist|tell|say|determine)"
    r"|(?: am|['’]m) not sure)\b|^(?:final )?answer:\W*+$",
    re.I,
)


class Text(Kind):
    """Answers agree up to what prose may vary: capital initials, spacing, punctuation and an article."""

    name = "text"
    max_tokens = 256

    def instruction(self, question: Question) -> str:
        return 'End with "Answer: X", where X is your answer in as few words as possible.'

    def extract(self, text: str, question: Question, *, cut_off: bool = False) -> str | None:
        return find_answer(text, question, cut_off, stated=_stated, unstated=_one_line)

    def extract_trusted(self, text: str, question: Question) -> str | None:
        if (answer := self.extract(text, question)) or _NO_ANSWER.search(text) or statements(text):
            return answer
        return _one_line(" ".join(text.split())) or text.strip() or None

    def same(self, first: str, second: str, question: Question) -> bool:
        return _key(first) == _key(second)


def _stated(statement: str) -> str | None:
    ends = (found.start() for found in _EXPLANATION.finditer(statement))
    answer = _unwrapped(statement[: next((end for end in ends if not is_open(statement[:end])), None)])
    if answer.startswith(("{", "[", "```")) and (is_open(answer) or answer.count("```") == 1):
        return UNCLEAR
    return UNCLEAR if _NO_ANSWER.search(answer) else answer or None


def _one_line(reply: str) -> str | None:
    is_answer = len(reply) <= MAX_ANSWER and "\n" not in reply and not _NO_ANSWER.search(reply)
    return _unwrapped(reply) if is_answer else None


def _unwrapped(answer: str) -> str:
    """Without its full stop, and quotes or emphasis around all of it. The marks in 5" and *.py stay."""
    answer = answer.strip().rstrip(".。").removeprefix("**").removesuffix("**").strip().rstrip(".。")
    opening, inside = answer[:1], answer[1:-1]
    is_wrapped = inside and _PAIRS.get(opening) == answer[-1] and opening not in inside
    return _unwrapped(inside) if is_wrapped else answer


def _key(answer: str) -> list[str]:
    """In data, such as a list, all counts but the spacing and the style of quotes."""
    if len(answer) > MAX_ANSWER:  # only a person's can be so long
        return answer.split()
    answer = unicodedata.normalize("NFC", answer).translate(_QUOTES)
    if _DATA.search(answer):
        return [bare or f'"{double}{single}' for double, single, bare in _DATA_TOKEN.findall(answer)]
    words = [word for token in answer.split() for word in _words(token)]
    has_article = len(words) > 1 and words[0] in ("the", "a", "an") and len(words[1]) > 1
    return words[has_article:]


def _words(token: str) -> list[str]:
    """A word loses its punctuation and its capital initial. An address, a code or a number stays as it is."""
    if not (word := _INITIALS.fullmatch(token) or _WORD.fullmatch(token)):
        return [token.rstrip(".,;") or token]
    parts = word[1].replace(".", "").replace("'", "").split("-")
    return [part[0].lower() + part[1:] for part in parts]
