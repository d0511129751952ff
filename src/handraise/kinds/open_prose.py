"""A free-form answer as sentences, less its layout."""

import re

from handraise.kinds.reading import normalised

_CODE = re.compile(r"```(?:[\w+-]{0,20}\n)?(.*?)(?:```|\Z)|`([^`\n]++)`|(?<= )(--?[A-Za-z]++)", re.S)
_LAYOUT = re.compile(r"^ {0,8}(?:[-*•]|#{1,6}) (?!\d)|(?<![\w*])\*\*(?=\w)|(?<=[\w.:!?])\*\*(?![\w*])", re.M)
_STEP = re.compile(r"^ {0,8}\d{1,2}[.)] (?=\S)", re.M)
_RUN_ON = re.compile(r", *+\r?\n\s*+(?![-*•] |\d{1,2}[.)] )")
_BREAK = re.compile(r"(?<!\b[A-Z]\.)(?<!\b[A-Z][a-z]\.(?<!No\.))(?<=[.!?]) (?![a-z])|\n|(?<=[。！？])")


def code(text: str) -> list[str]:
    """Each code block, code span and command flag, in which case and indentation count."""
    return ["".join(groups).strip("\n") for groups in _CODE.findall(text)]


def sentences(text: str) -> list[str]:
    """The sentences and list items. A line that ends in a comma, as a greeting does, runs on."""
    body = _RUN_ON.sub(", ", text)
    if len(_STEP.findall(body)) > 1:
        body = _STEP.sub("", body)
    pieces = (" ".join(piece.split()) for piece in _BREAK.split(_LAYOUT.sub("", body)))
    return [piece for piece in pieces if piece] or [text]


def passage(parts: list[str]) -> str:
    """Sentences as one text again."""
    return " ".join(f"{part}." if part[-1:].isalnum() else part for part in parts)


def spelling(text: str) -> str:
    """One form for texts that differ only in case, spacing and how they end. "5!" is not "5"."""
    return re.sub(r"(?<=[^\W\d])!$", "", normalised(text).rstrip(".。"))
