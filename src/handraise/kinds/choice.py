"""Answers that pick one of the question's lettered choices."""

import re
from string import ascii_uppercase

from handraise.errors import InputError
from handraise.kinds.base import Kind
from handraise.kinds.named_values import named_answer
from handraise.kinds.reading import NEGATION, UNCLEAR, find_answer, first_sentence, normalised, unwrapped
from handraise.questions.types import Question

_BARE_LETTER = re.compile(r"(?:(?:option|choice) )?[(\[]?([a-z])[)\]]?[.:]?", re.I)
_LEADING_LETTER = re.compile(
    r"""(?:[\s*$"'`{]|\\text(?:bf)?\{|\\\(|(?i:option|choice)\ )*+
        (?:[(\[](?P<bracketed>[A-Z])[)\]] | (?P<marked>[A-Z])(?!\.[A-Z]\.)(?=[.:,)*$}"\n]|\ [-–(]|$)
          | (?P<spaced>[B-HJ-Z]|[AI](?=\ (?:because|since|as|or|and)\b))(?=\ ))""",
    re.X,
)
# After a letter, these take it back: "B or C", "(A) Paris or (B) Rome", "B is wrong".
_TAKEN_BACK = re.compile(
    r"""[*$]{0,2}(?:,?\ (?:or|and)\ (?:maybe\ |perhaps\ |possibly\ )?(?:option\ )? | ,\ ? | \ ?[/&+]\ ?)
        [(*]{0,3}(?:[B-HJ-Z]\b(?![-']) | [AI](?:[).,*]|$) | [b-j][).]?$)
      | [^.\n]{1,80}\ or\ \([A-Z]\)
      | [*$]{0,2}\ (?:is|was)(?:n't|\ not|\ wrong|\ incorrect)\b""",
    re.X,
)
_MENTION = re.compile(r"(?<!\w)\(([A-Z])\)|\b(?:[Oo]ption|[Cc]hoice) ([A-Z])\b|\*\*([A-Z])(?:\*\*|[.)])")


class Choice(Kind):
    """An answer is a capital letter."""

    name = "choice"

    def instruction(self, question: Question) -> str:
        return 'Think briefly. End with "The answer is (X)", where X is the letter of one choice.'

    def allowed(self, question: Question) -> tuple[str, ...]:
        return tuple(ascii_uppercase[: len(question.choices)])

    def worded(self, answer: str) -> str:
        """Held to a bare letter, a model that starts a sentence would seem to choose A."""
        return f"The answer is ({answer})"

    def extract(self, text: str, question: Question, *, cut_off: bool = False) -> str | None:
        answer = find_answer(
            text,
            question,
            cut_off,
            stated=lambda statement: self._stated(statement, question),
            unstated=lambda reply: self._unstated(reply, question),
        )
        if answer or cut_off:
            return answer
        return _only(_spelled(text, question)) or named_answer(
            text,
            question,
            read=lambda value: self._whole(value, question),
            named=lambda words: self._named(words, question),
        )

    def extract_trusted(self, text: str, question: Question) -> str | None:
        """A bare "A" that is one choice's letter and another's text is refused; "(A)" is the letter."""
        spelled, letter = _spelled(text, question), self._bare(text, question)
        if not spelled:
            return letter or self.extract(text, question)
        if letter and letter not in spelled and unwrapped(text).isalpha():
            return None
        return letter or _only(spelled)

    def grade(self, answer: str, gold: str, question: Question) -> bool:
        return answer == self._gold(gold, question)

    def check(self, question: Question, gold: str | None) -> None:
        if not 2 <= len(question.choices) <= len(ascii_uppercase):
            raise InputError(f"a choice question needs 2 to 26 choices, and this has {len(question.choices)}")
        if gold is not None and self._gold(gold, question) is None:
            raise InputError(
                f"the gold answer {gold[:60]!r} names no single choice; write its letter as in '(B)'"
            )

    def _gold(self, gold: str, question: Question) -> str | None:
        """Answer keys use capital letters, so one is ambiguous only where most choices are letters too."""
        letters = sum(choice.strip() in set(ascii_uppercase) for choice in question.choices)
        if gold in self.allowed(question) and 2 * letters <= len(question.choices):
            return gold
        return self.extract_trusted(gold, question)

    def _valid(self, letter: str, question: Question) -> str | None:
        return letter.upper() if letter.upper() in self.allowed(question) else None

    def _bare(self, text: str, question: Question) -> str | None:
        match = _BARE_LETTER.fullmatch(unwrapped(text))
        return self._valid(match[1], question) if match else None

    def _whole(self, text: str, question: Question) -> str | None:
        """The choice, if the text is its letter, its words or both, and no more."""
        if found := self._bare(text, question) or _only(_spelled(text, question)):
            return found
        head, _, rest = text.partition(" ")
        letter = self._bare(head, question)
        return letter if letter in _spelled(rest.strip("-–() "), question) else None

    def _named(self, text: str, question: Question) -> set[str]:
        """Every choice whose letter or words it holds, whatever it says of them."""
        letters, said = re.findall(r"\b[A-Z]\b", text, re.ASCII), normalised(text)
        lettered = zip(ascii_uppercase, question.choices, strict=False)
        return {
            letter
            for letter, choice in lettered
            if letter in letters
            or re.search(rf"(?<!\w){re.escape(normalised(choice))}(?!\w)", said, re.ASCII)
        }

    def _stated(self, text: str, question: Question) -> str | None:
        if letter := self._bare(first_sentence(text), question):
            return UNCLEAR if _spells_another(text[len(first_sentence(text)) :], letter, question) else letter
        if spelled := _spelled(text, question) or _spelled(first_sentence(text), question):
            return _only(spelled)
        if (match := _LEADING_LETTER.match(text)) and match.lastgroup:
            letter = self._valid(match[match.lastgroup], question)
            if letter is None:
                return UNCLEAR if match["bracketed"] else None
            rest = text[match.end() :]
            return UNCLEAR if _TAKEN_BACK.match(rest) or _spells_another(rest, letter, question) else letter
        return self._mentioned(text, question)

    def _unstated(self, reply: str, question: Question) -> str | None:
        """A reply that is only a choice, opens with one or concludes with one."""
        lines = reply.splitlines() or [""]
        listed = {match[0].strip() for line in lines if (match := _LEADING_LETTER.match(line))}
        if len(listed) > 1:
            return None
        opening = self._stated(lines[0], question) if _LEADING_LETTER.match(lines[0]) else None
        return self._stated(lines[-1], question) if opening is None else opening

    def _mentioned(self, text: str, question: Question) -> str | None:
        letter = _only({"".join(groups) for groups in _MENTION.findall(text)})
        if letter is None:
            return None
        return UNCLEAR if NEGATION.search(text) else self._valid(letter, question)


def _spelled(text: str, question: Question) -> set[str]:
    """The letters of the choices that read like this text. An exact match beats a loose one."""
    lettered = list(zip(ascii_uppercase, question.choices, strict=False))
    exact = {letter for letter, choice in lettered if choice.strip() == text.strip()}
    loose = normalised(unwrapped(text))
    return exact or {
        letter for letter, choice in lettered if loose and normalised(unwrapped(choice)) == loose
    }


def _spells_another(rest: str, letter: str, question: Question) -> bool:
    """As in "B. Rome", where Rome is C."""
    spelled = _spelled(rest.lstrip(".:)* "), question)
    return bool(spelled) and letter not in spelled


def _only(letters: set[str]) -> str | None:
    return next(iter(letters)) if len(letters) == 1 else None
