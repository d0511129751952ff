"""Which JSON Schemas OpenAI's strict mode takes."""

from collections.abc import Mapping
from typing import Any

_NOT_IN_STRICT_MODE = {"allOf", "oneOf", "not", "if", "then", "else", "dependentRequired", "dependentSchemas"}


def is_strict(schema: Mapping[str, Any]) -> bool:
    """The root is an object, and every object is closed and requires all of its properties."""
    return schema.get("type") == "object" and "anyOf" not in schema and _is_strict(schema)


def _is_strict(node: object) -> bool:
    if not isinstance(node, Mapping) or node.keys() & _NOT_IN_STRICT_MODE:
        return False
    if "$ref" in node:
        return len(node) == 1
    types = node["type"] if isinstance(node.get("type"), list) else [node.get("type")]
    properties = node.get("properties", {})
    is_closed = node.get("additionalProperties") is False and set(node.get("required", ())) == set(properties)
    if ("object" in types and not is_closed) or not node.keys() & {"type", "anyOf"}:
        return False
    named = properties, node.get("$defs", {}), node.get("definitions", {})
    children = [*(child for each in named for child in each.values()), *node.get("anyOf", ())]
    return all(map(_is_strict, children)) and ("array" not in types or _is_strict(node.get("items")))
