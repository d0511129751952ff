"""Separates what a model says from the reasoning that it writes first."""

import re

_TAG = re.compile(r"<(/?)think(?:ing)?>", re.IGNORECASE)


def visible_text(text: str) -> str:
    """The text without its think blocks. Empty if it ends inside one: a thought is not an answer."""
    tags = list(_TAG.finditer(text))
    if not tags:
        return text
    said: list[str] = []
    start, thinking = 0, False
    for position, tag in enumerate(tags):
        closes = bool(tag[1])
        opened_by_template = closes and position == 0
        if not thinking and not opened_by_template:
            said.append(text[start : tag.start()])
        start, thinking = tag.end(), not closes
    return "" if thinking else "".join([*said, text[start:]]).strip()


def opens_a_thought(text: str) -> bool:
    """Whether the text begins with a think block."""
    tag = _TAG.match(text.lstrip())
    return tag is not None and not tag[1]


def closes_a_thought(text: str) -> bool:
    """Whether the text ends a think block that the chat template opened, rather than mentions the tag."""
    tag = _TAG.search(text)
    return tag is not None and bool(tag[1]) and text.startswith("\n", tag.end())
