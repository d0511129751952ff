"""Advice for an application's end users. Each caller finds only its own."""

import asyncio
import uuid
from collections.abc import Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from handraise.advice.types import Advice
from handraise.errors import NotFoundError
from handraise.store import advice
from handraise.store.scopes import scope_of, stranger, users_of
from handraise.team.service import Service
from handraise.team.team import Team

Rows = Sequence[Mapping[str, Any]]
"""A catalogue comes as rows, so that no caller can name a file of the server's."""


@dataclass(frozen=True, slots=True)
class CallerAdvice:
    service: Service
    caller: str = ""
    one_party: bool = True

    async def advise(
        self,
        request: str,
        *,
        require: Sequence[str] = (),
        prefer: Sequence[str] = (),
        user: str | None = None,
        traits: Mapping[str, Any] | None = None,
        catalog: Rows | None = None,
    ) -> Advice:
        """Without rows, from the service's own catalogue if it has one."""
        table = self.service.settings.catalog if catalog is None else catalog
        return await self.service.with_team(
            lambda team: team.aadvise(
                request,
                catalog=table,
                require=require,
                prefer=prefer,
                person=team.settings.scope if user else None,
                traits=traits,
            ),
            caller=self.caller,
            user=user or (None if self.one_party else stranger(uuid.uuid4().hex)),
        )

    async def current(self, id: str) -> Advice:
        """By its id or its ticket's."""
        return await self._continue(id, Team.aadvice)

    async def decide(self, id: str, accepted: bool, reason: str = "", catalog: Rows | None = None) -> Advice:
        return await self._continue(id, lambda team, id: team.adecide(id, accepted, reason, catalog))

    async def clarify(self, id: str, answer: str | int, catalog: Rows | None = None) -> Advice:
        return await self._continue(id, lambda team, id: team.aclarify(id, answer, catalog))

    async def revise(
        self, id: str, require: Sequence[str], prefer: Sequence[str], catalog: Rows | None = None
    ) -> Advice:
        return await self._continue(
            id, lambda team, id: team.arevise(id, require=require, prefer=prefer, catalog=catalog)
        )

    async def _continue(self, name: str, work: Callable[[Team, str], Coroutine[Any, Any, Advice]]) -> Advice:
        """In the scope of the end user whose advice it is."""
        id, user = await asyncio.to_thread(self._find, name)
        return await self.service.with_team(lambda team: work(team, id), caller=self.caller, user=user)

    def _find(self, name: str) -> tuple[str, str | None]:
        """The advice's id, and the end user whose it is."""
        home, is_name = (
            self.service.team.settings.scope,
            name.isascii() and name.isalnum() and len(name) == 12,
        )
        with self.service.home.database.read() as connection:
            found = advice.scope_of_named(connection, name) if is_name else None
        if found and found.scope == scope_of(home, self.caller):
            return found.id, None
        if found and found.scope.startswith(users := users_of(home, self.caller)):
            return found.id, found.scope.removeprefix(users)
        raise NotFoundError(f"no advice has the id {name[:64]!r}")
