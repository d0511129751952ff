"""JSON as answers hold it: read strictly, found in a reply, and compared field by field."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic_core import from_json

WHOLE = "value"
"""The one field of an answer that is no object."""
_FENCED = re.compile(r"```(?:jsonc?5?)?[ \t]*\r?\n?(\s*[\[{].*?)(?:```|\Z)", re.S | re.I)
_OPENING = re.compile(r"""(?:```(?:jsonc?5?)?\s{0,99})?(?:\{\s{0,99}["'}]|\[\s{0,99}[{"])""", re.I)


class JsonText(str):
    """An object or a list that a row held, as text."""


def parse(text: str) -> Any:
    """Raises `ValueError` unless the whole text is JSON that any program can read."""
    value = from_json(text.encode(), allow_inf_nan=False)
    dump(value)  # 1e999 is read as infinity
    return value


def dump(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False)


def find_json(reply: str) -> Any:
    """The one value in a reply, bare, fenced or among words. Raises `ValueError` if there is none."""
    try:
        return parse(reply)
    except ValueError:
        if len(blocks := _FENCED.findall(reply)) == 1:
            return parse(blocks[0])
        start = re.search(r"[\[{]", reply)
        if start is None:
            raise
        return parse(reply[start.start() : reply.rfind("}" if start[0] == "{" else "]") + 1])


def partial_object(reply: str) -> dict[str, Any]:
    """As much of an object as a reply holds, be it fenced or cut off. Empty if it has none."""
    try:
        return dict(from_json(reply[reply.index("{") :].rstrip("`\n "), allow_partial=True))
    except ValueError:
        return {}


def is_mostly_json(reply: str) -> bool:
    """Whether most of a reply is meant as JSON, be it broken."""
    if (start := _OPENING.search(reply)) is None:
        return False
    end = max(reply.rfind(mark) for mark in '}]`"')
    return 2 * (end + 1 - start.start()) > len(reply.strip()) or not reply[: start.start()].strip()


def comparable(value: Any) -> str:
    """Equal for values that differ only in the order of keys, in blank fields, or as 5 and 5.0 do."""
    return json.dumps(_plain(value), ensure_ascii=False, sort_keys=True)


def flatten(value: Any) -> dict[str, Any]:
    """The fields that are not blank, under names such as `address.city`. A list is one field."""
    return dict(_fields(value, "")) if isinstance(value, Mapping) else {WHOLE: value}


def scalars(value: Any) -> Iterator[str | int | float]:
    """Each text and number, at any depth."""
    if isinstance(value, Mapping | list):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from scalars(part)
    elif not (is_empty(value) or isinstance(value, bool)):
        yield value


def is_empty(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _fields(record: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if isinstance(value, Mapping):
            yield from _fields(value, f"{prefix}{name}.")
        elif not is_empty(value):
            yield prefix + name, value


def _plain(value: Any) -> Any:
    match value:
        case Mapping():
            return {name: _plain(part) for name, part in value.items() if not is_empty(part)}
        case list():
            return [*map(_plain, value)]
        case float() if value.is_integer():
            return int(value)
    return value
