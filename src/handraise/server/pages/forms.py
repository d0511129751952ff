"""Reading what a form sends."""

from typing import Annotated

from pydantic import AfterValidator

Lines = Annotated[str, AfterValidator(lambda text: text.replace("\r\n", "\n"))]
"""A text area's content, with the line ends that were typed."""


def number_in(text: str) -> int:
    """The id in a button's value. If there is none, 0, which names nothing."""
    return int(text) if text.isdecimal() and len(text) < 16 else 0
