"""The OpenAPI document: what FastAPI reads from the routes, with roles, errors and examples added."""

import json
import re
from collections.abc import Iterator, Sequence
from http import HTTPStatus
from importlib.metadata import version
from importlib.resources import files
from typing import Any, get_args

from fastapi import APIRouter
from fastapi.dependencies.models import Dependant
from fastapi.openapi.utils import get_openapi
from fastapi.routing import iter_route_contexts
from pydantic import ConfigDict, TypeAdapter

from handraise.server.access import Needs
from handraise.server.tokens import Caller, Role

Json = dict[str, Any]
JSON = "application/json"
EXAMPLES = files(__package__) / "api_examples.json"
"""Calls of a real service, by operation. scripts/api_examples.py records them."""
INTRODUCTION = (
    "Send `Authorization: Bearer TOKEN`, with a token from `handraise token create NAME --role ROLE`. "
    "Times are seconds since 1970."
)
TAGS = {
    "questions": "An application asks, and gets the team's answer or a person's.",
    "advice": "Recommendations that a person may accept or reject.",
    "OpenAI-compatible": "For OpenAI's clients. Requests, replies and errors have OpenAI's shapes.",
    "tickets": "All that a reviewer can do in the inbox.",
    "approved answers": "Texts that may go out again with no person asked.",
    "operations": "For load balancers and monitoring.",
}
SHARED_ERRORS = {
    401: "The token is missing, wrong or revoked.",
    403: "The token has another role.",
    408: "The body came too slowly.",
    413: "The body is too large.",
    422: "A field or parameter is missing, unknown or of the wrong type. Under `/v1` that is a 400.",
    429: "The token has too many requests or waiting questions. `Retry-After` gives the seconds to wait.",
    503: "The database, or another part that this needs, is unavailable.",
}
PUBLIC_NAMES = {
    "AdviceOut": "Advice",
    "AnswerBody": "AnswerRequest",
    "AnswerListing": "ApprovedAnswerList",
    "CallView": "ToolCall",
    "Change": "TextChange",
    "Check": "Constraint",
    "CheckIn": "CheckRequest",
    "ClarificationBody": "ClarificationRequest",
    "Clarify": "ClarifyingQuestion",
    "DecisionBody": "DecisionRequest",
    "DraftOption": "Draft",
    "EditedAnswer": "EditRequest",
    "End": "EndDateRequest",
    "Example": "AskedQuestion",
    "Feedback": "FeedbackRequest",
    "FieldView": "Field",
    "Given": "AnswerReceipt",
    "HintBody": "HintRequest",
    "Keep": "SettleRequest",
    "Line": "TicketSummary",
    "Listing": "TicketList",
    "Merge": "MergeRequest",
    "NewAnswer": "ApprovedAnswerRequest",
    "Option": "NearMatch",
    "Options": "HandraiseOptions",
    "PassBody": "PassRequest",
    "Passed": "Handover",
    "QuestionIn": "QuestionRequest",
    "Receipt": "FeedbackReceipt",
    "ResultOut": "Result",
    "RevisionBody": "RevisionRequest",
    "RouteBody": "RouteRequest",
    "Said": "Answer",
    "Similar": "SimilarCase",
    "TicketView": "Ticket",
    "Undo": "UndoRequest",
}
"""A class is named for its module. Generated clients get these names, which must make sense side by side."""


def _record(description: str, **fields: Json) -> Json:
    return {"type": "object", "description": description, "properties": fields, "required": [*fields]}


def _text(description: str, nullable: bool = False) -> Json:
    return {"type": ["string", "null"] if nullable else "string", "description": description}


def _schema(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}


ERROR_SCHEMAS = {
    "Error": _record("Every error outside `/v1`.", detail=_text("The cause, in words.")),
    "OpenAIError": _record("Every error under `/v1`.", error=_schema("OpenAIErrorDetail")),
    "OpenAIErrorDetail": _record(
        "That of a wait or a failed question also has its `id` and `ticket`.",
        message=_text("The cause, in words."),
        type=_text("OpenAI's class of error."),
        param=_text("The parameter at fault.", nullable=True),
        code=_text("Such as `awaiting_review` or `question_failed`.", nullable=True),
    ),
}


def describe(routers: Sequence[APIRouter]) -> Json:
    routes = [route for router in routers for route in router.routes]
    document = get_openapi(
        title="Handraise",
        version=version("handraise"),
        description=INTRODUCTION,
        routes=routes,
        tags=[{"name": name, "description": said} for name, said in TAGS.items()],
    )
    examples, replies = json.loads(EXAMPLES.read_text("utf-8")), []
    for route in iter_route_contexts(routes):
        if route.include_in_schema and route.name and route.methods:
            [method] = route.methods
            operation = document["paths"][route.path][method.lower()]
            operation |= {"operationId": route.name, "summary": operation["summary"].capitalize()}
            _add_roles(operation, _roles(route.dependant))
            _add_errors(operation, is_openai=str(route.path).startswith("/v1/"))
            for name, call in examples.get(route.name, {}).items():
                _add_example(operation, name, call)
            replies += [route.response_model] * bool(route.response_field)
    schemas = document["components"]["schemas"] | _documented(replies) | ERROR_SCHEMAS
    schemas["JsonValue"] = {"description": "Any JSON value."}
    for name, schema in schemas.items():
        schema["title"] = PUBLIC_NAMES.get(name, name)
    document["components"]["schemas"] = {
        schema["title"]: schema
        for schema in sorted(schemas.values(), key=lambda schema: schema["title"])
        if not schema["title"].endswith("ValidationError")  # FastAPI's own, which is never sent
    }
    text = re.sub(
        r"(?<=#/components/schemas/)\w+", lambda m: PUBLIC_NAMES.get(m[0], m[0]), json.dumps(document)
    )
    return dict(json.loads(text))


def roles_of(operation: Json) -> list[str]:
    """Those that may call it. Empty if it needs no token."""
    return [role for each in operation.get("security", ()) for role in each["token"]]


def _roles(dependant: Dependant) -> list[Role]:
    needed = [*_needs(dependant)]
    may = (role for role in get_args(Role) if all(Caller("", role).may(n.role or role) for n in needed))
    return [*may] if needed else []


def _needs(dependant: Dependant) -> Iterator[Needs]:
    if isinstance(dependant.call, Needs):
        yield dependant.call
    for each in dependant.dependencies:
        yield from _needs(each)


def _add_roles(operation: Json, roles: Sequence[Role]) -> None:
    """OpenAPI 3.1 lists a bearer token's roles where OAuth has its scopes. Any one entry is enough."""
    operation["security"] = [{"token": [role]} for role in roles]


def _add_errors(operation: Json, is_openai: bool) -> None:
    responses, roles, has_body = operation["responses"], roles_of(operation), "requestBody" in operation
    is_validated = responses.pop("422", None) is not None
    applies = {
        401: bool(roles),
        403: 0 < len(roles) < len(get_args(Role)),
        408: has_body,
        413: has_body,
        422: is_validated and not is_openai,
        429: bool(roles),
    }
    responses |= {
        str(code): {"description": said} for code, said in SHARED_ERRORS.items() if applies.get(code, True)
    }
    if applies[403]:
        responses["403"]["description"] = f"It needs the role {' or '.join(roles)}."
    if is_validated and is_openai:
        responses.setdefault("400", {"description": "A header or parameter is wrong."})
    for code, response in responses.items():
        if int(code) >= 400:
            response["content"] = {JSON: {"schema": _schema("OpenAIError" if is_openai else "Error")}}
        elif response["description"] == "Successful Response":
            response["description"] = f"{HTTPStatus(int(code)).phrase}."
    operation["responses"] = dict(sorted(responses.items()))


def _add_example(operation: Json, name: str, call: Json) -> None:
    """The parts of one call share its name."""
    parts = [(each, call["parameters"].get(each["name"])) for each in operation.get("parameters", ())]
    if call["body"] is not None:
        parts.append((operation["requestBody"]["content"][JSON], call["body"]))
    for part, value in parts:
        if value is not None:
            part.setdefault("examples", {})[name] = {"value": value}
    for part in operation["responses"][str(call["status"])].get("content", {}).values():
        part.setdefault("examples", {})[name] = {"value": call["reply"]}


def _documented(replies: Sequence[Any]) -> Json:
    """Their schemas with each field's docstring, which FastAPI does not read from a plain dataclass."""
    adapter = TypeAdapter[Any](tuple[*replies], config=ConfigDict(use_attribute_docstrings=True))  # type: ignore[valid-type]
    return dict(adapter.json_schema(mode="serialization", ref_template=_schema("{model}")["$ref"])["$defs"])
