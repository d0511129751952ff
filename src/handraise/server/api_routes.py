"""The routes of the OpenAPI document, as its page and the manual show them."""

import json
import shlex
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from handraise.server.openapi import JSON, SHARED_ERRORS, Json, roles_of

USUAL = "usual"
"""The name of an example that needs no other."""


@dataclass(frozen=True, slots=True)
class ApiRoute:
    method: str
    path: str
    operation: Json

    @property
    def roles(self) -> list[str]:
        return roles_of(self.operation)

    @property
    def body(self) -> Json:
        return dict(self.operation.get("requestBody", {}).get("content", {}).get(JSON, {}))

    @property
    def own_replies(self) -> dict[int, Json]:
        """By status, without the errors that all routes share."""
        replies = self.operation["responses"].items()
        return {int(status): reply for status, reply in replies if int(status) not in SHARED_ERRORS}

    @property
    def examples(self) -> dict[str, tuple[int, Any]]:
        """Each one's status and reply, by its name. A route that replies with nothing has one example."""
        replies = {
            name: (int(status), example["value"])
            for status, reply in self.operation["responses"].items()
            for part in reply.get("content", {}).values()
            for name, example in part.get("examples", {}).items()
        }
        return {USUAL: (204, None)} | replies if 204 in self.own_replies else replies

    def curl(self, example: str, address: str) -> str:
        path, query = self._values("path", example), self._values("query", example)
        url = address + self.path.format(**path) + f"?{urlencode(query)}" * bool(query)
        lines = [f"curl {f'-X {self.method} ' * (self.method != 'GET')}{shlex.quote(url)}"]
        if self.roles:
            lines.append('-H "Authorization: Bearer $TOKEN"')
        if body := self.body.get("examples", {}).get(example):
            lines.append(f"--json {shlex.quote(json.dumps(body['value'], ensure_ascii=False))}")
        return " \\\n    ".join(lines)

    def _values(self, place: str, example: str) -> Json:
        return {
            each["name"]: each["examples"][example]["value"]
            for each in self.operation.get("parameters", ())
            if each["in"] == place and example in each.get("examples", ())
        }


def routes_of(document: Json) -> dict[str, list[ApiRoute]]:
    """By tag."""
    routes: dict[str, list[ApiRoute]] = {tag["name"]: [] for tag in document["tags"]}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            routes[operation["tags"][0]].append(ApiRoute(method.upper(), path, operation))
    return routes
