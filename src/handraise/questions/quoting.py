"""Keeps a question's or a draft's text from passing for part of the prompt around it."""

import re


def quoted(text: str, headings: str) -> str:
    """The text as it is or, if a line opens like one of the prompt's own, as a Markdown quotation.

    `headings` is a pattern for those openings.
    """
    lines = text.splitlines()
    imitation = re.compile(rf"[\W_]*+(?:{headings})", re.I)
    return "\n".join(f"> {line}" for line in lines) if any(map(imitation.match, lines)) else text
