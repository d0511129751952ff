"""Which part of a JSON Schema Anthropic and Bedrock can hold a reply to."""

from typing import Any

_BOUNDS = {
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "minItems", "maxItems", "uniqueItems"),
}
_MAY_ADD_FIELDS = {"additionalProperties", "patternProperties", "allOf", "anyOf", "oneOf", "$ref"}


def enforceable(schema: Any) -> Any:
    """Without bounds, and with its objects closed. The reply is still checked against the whole schema."""
    if isinstance(schema, list):
        return [*map(enforceable, schema)]
    if not isinstance(schema, dict):
        return schema
    kept = {name: value for name, value in schema.items() if name not in _BOUNDS}
    for name in kept.keys() & {"items", "anyOf"}:
        kept[name] = enforceable(kept[name])
    for name in kept.keys() & {"properties", "$defs", "definitions"}:
        kept[name] = {field: enforceable(child) for field, child in kept[name].items()}
    is_listed = kept.get("properties") and not kept.keys() & _MAY_ADD_FIELDS
    return kept | {"additionalProperties": False} if is_listed else kept
