"""Cues in the text of a question and of one solution to it. They need no gold and no model."""

import math
import re
from collections import Counter
from collections.abc import Set
from math import log1p
from string import ascii_uppercase

from handraise.policy.arithmetic import numbers, plain, steps
from handraise.questions.types import Question

Cues = dict[str, float]
LONGEST_TEXT = 6_000
"""Of a longer text, only the two ends are read."""
CONCLUSION = 250
DOUBT = "doubt"

_WORD = re.compile(r"[^\W\d_]{3,}|\d{1,15}(?:\.\d{1,20})?")
_SPELLED = {"two": 2, "twice": 2, "double": 2, "half": 2, "three": 3, "third": 3, "triple": 3, "four": 4}
_SPELLED |= {"quarter": 4, "five": 5, "six": 6, "seven": 7, "eight": 8, "nine": 9, "ten": 10, "dozen": 12}
_RELATIONS = {"times", "twice", "half", "more", "less", "fewer", "remaining", "rest", "each", "every"}
_PHRASES = {
    "hedges": ("assum", "likely", "probably", "perhaps", "maybe", "might", "seems", "unclear", "guess"),
    "corrections": ("mistake", "wait,", "re-eval", "reconsider", "recheck", "an error", "incorrect"),
    "turns": ("however", "but ", "actually", "instead", "although"),
    "mismatches": ("closest", "not listed", "none of the", "not among", "not match", "not one of"),
    "refusals": ("cannot", "can't", "not possible", "impossible", "not enough", "not provide", "not given"),
    "roundings": ("approx", "round", "≈"),
    "assertions": ("we find", "after solving", "after simplif", "by trial", "known", "solving this"),
}
_DOUBTFUL = (
    *_PHRASES,
    *("length", "unfinished", "wrong sums", "numbers ignored", "answer underived"),
    *("odd fraction", "answer given", "choice underived"),
)
"""Cues that seldom speak for a solution. Their sum is a cue too, and is learned from fewer lessons."""


class SolutionText:
    def __init__(self, text: str) -> None:
        half = LONGEST_TEXT // 2
        self.plain = plain(text if len(text) <= LONGEST_TEXT else f"{text[:half]} {text[-half:]}").lower()
        words = _WORD.findall(self.plain)
        self.length = len(words)
        self.words = set(words)
        self.numbers = {float(word) for word in self.words if word[0].isdecimal()}


def _share(part: Set[object], whole: Set[object]) -> float:
    return len(part & whole) / max(1, len(whole))


def _digits(number: float) -> int:
    return len(f"{number:.10e}".partition("e")[0].replace(".", "").rstrip("0"))


class Problem:
    """A question, read once for all of its solutions."""

    def __init__(self, question: Question) -> None:
        self.text = SolutionText(f"{question.context or ''}\n{question.text}")
        self.choices = dict(zip(ascii_uppercase, map(SolutionText, question.choices), strict=False))
        self.values = [max(choice.numbers) for choice in self.choices.values() if choice.numbers]
        self.digits = sum(map(_digits, self.values)) / max(1, len(self.values))
        self.choice_words = Counter(word for choice in self.choices.values() for word in choice.words)

    def cues(self) -> Cues:
        text, count = self.text, len(self.choices)
        cues = {
            "question length": log1p(len(text.plain)),
            "sentences": log1p(text.plain.count(". ")),
            "numbers given": log1p(len(text.numbers)),
            "decimals given": any(number % 1 for number in text.numbers),
            "notation": log1p(text.plain.count("\\") + text.plain.count("^")),
            "negated": bool(text.words & {"not", "except", "least", "false"}),
            "comparisons": log1p(text.plain.count(" than ") + text.plain.count(" as m")),
            "relations": log1p(len(text.words & _RELATIONS)),
            "asks with numbers": bool(numbers(text.plain.rpartition(". ")[2].rpartition(", ")[2])),
        }
        if count:
            cues |= {
                "choices": math.log(count),
                "choice length": log1p(sum(len(choice.plain) for choice in self.choices.values()) / count),
                "numeric choices": len(self.values) / count,
                "choices alike": log1p(self.choice_words.total() / max(1, len(self.choice_words))),
                "choice digits": log1p(self.digits),
            }
        return cues

    def mentions(self, words: Set[str], choice: SolutionText) -> float:
        """How much of a choice is among these words. A word counts less the more choices have it."""
        whole = math.fsum(1 / self.choice_words[word] for word in choice.words)
        return math.fsum(1 / self.choice_words[word] for word in choice.words & words) / (whole or 1)


def solution_cues(problem: Problem, text: SolutionText, answer: str | None) -> Cues:
    if answer in problem.choices:
        stated, form = problem.choices[answer], _choice(problem, text, answer)
    else:
        stated = SolutionText(answer or "")
        form = _form(problem.text, text, stated) if answer else {}
    cues = _prose(problem.text, text) | _working(problem.text, text, stated) | form
    cues[DOUBT] = sum(cues.get(name, 0.0) for name in _DOUBTFUL)
    return cues


def _prose(question: SolutionText, text: SolutionText) -> Cues:
    last_line = text.plain.rstrip().rpartition("\n")[2]
    short = len(last_line) <= 20
    return {
        **{name: log1p(sum(map(text.plain.count, phrases))) for name, phrases in _PHRASES.items()},
        "length": log1p(len(text.plain)),
        "lines": log1p(text.plain.strip().count("\n")),
        "repetition": math.log((text.length + 1) / (len(text.words) + 1)),
        "unfinished": not short and last_line[-1] not in '.!?"}`)]*',
        "short ending": short,
        "question covered": _share(text.words, question.words),
        "justifications": log1p(text.plain.count("since ") + text.plain.count("because ")),
        "equations": log1p(text.plain.count("=")),
    }


def _working(question: SolutionText, text: SolutionText, stated: SolutionText) -> Cues:
    """How the question's numbers are used. A percentage may appear as a share or as a factor."""
    given, working = question.numbers, list(steps(text.plain))
    operands = {number for step in working for number in step.operands}
    results = {step.result for step in working}
    spelled = {_SPELLED[word] for word in question.words & _SPELLED.keys()}

    def missing(wanted: Set[float], written: Set[float]) -> float:
        forms = ((n, round(n / 100, 6), round(1 + n / 100, 6), round(1 - n / 100, 6)) for n in wanted)
        return log1p(sum(map(written.isdisjoint, forms)))

    checkable = bool(working and stated.numbers)
    return {
        "sums": log1p(len(working)),
        "wrong sums": not all(step.holds for step in working),
        "numbers ignored": missing(given, text.numbers),
        "numbers unused": missing(given, operands) if working else 0.0,
        "words ignored": missing(spelled, text.numbers),
        "results unused": log1p(len(results - operands - stated.numbers)),
        "fractional results": log1p(sum(bool(number % 1) for number in text.numbers - given)),
        "negative results": "= -" in text.plain,
        "answer underived": checkable and not stated.numbers <= results,
        "answer not last": checkable and working[-1].result not in stated.numbers,
    }


def _form(question: SolutionText, text: SolutionText, stated: SolutionText) -> Cues:
    value, whole = max(stated.numbers, default=0.0), stated.plain.lstrip("-").isdecimal()
    last = numbers(text.plain[-CONCLUSION:])[-1:]
    return {
        "answer length": log1p(len(stated.plain)),
        "whole": whole,
        "odd fraction": bool(stated.numbers) and not whole and not any(n % 1 for n in question.numbers),
        "negative": stated.plain.startswith("-"),
        "trivial": whole and value <= 1,
        "round": whole and value > 0 and value % 5 == 0,
        "precision": log1p(_digits(value)),
        "answer given": bool(stated.numbers) and stated.numbers <= question.numbers,
        "answer repeated": log1p(text.plain.count(stated.plain)),
        "ends elsewhere": bool(stated.numbers) and not stated.numbers.issuperset(last),
    }


def _choice(problem: Problem, text: SolutionText, letter: str) -> Cues:
    """Whether the solution leads to the choice that it names, and how that choice stands among the others."""
    chosen, count = problem.choices[letter], len(problem.choices)
    ending, place = text.plain[-CONCLUSION:], ascii_uppercase.index(letter)
    shorter = sum(len(choice.plain) < len(chosen.plain) for choice in problem.choices.values())
    cues: Cues = {
        "choice in text": problem.mentions(text.words, chosen),
        "choice in conclusion": problem.mentions(set(_WORD.findall(ending)), chosen),
        "choice in question": problem.mentions(problem.text.words, chosen),
        "choice quoted": chosen.plain.strip(" .") in text.plain,
        "choice derived": bool(chosen.numbers) and chosen.numbers <= text.numbers,
        "choice underived": bool(chosen.numbers - text.numbers),
        "choice longer": shorter / count,
        "choice longest": shorter == count - 1,
        "choice place": place / count,
        "choice first": place == 0,
    }
    if chosen.numbers:
        own = max(chosen.numbers)
        cues |= {
            "choice extreme": abs(sum((v < own) - (v > own) for v in problem.values)) / len(problem.values),
            "choice precise": _digits(own) - problem.digits,
            "choice near": any(math.isclose(own, number, rel_tol=0.02) for number in numbers(ending)),
        }
    return cues
