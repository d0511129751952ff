"""The methods of `Team` that give advice."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from typing import Any

from handraise.advice.adviser import Adviser, Constraints, listed
from handraise.advice.catalogue.cache import Catalog
from handraise.advice.types import Advice, Method, Wish
from handraise.advice.wishes import Wishes
from handraise.team.arguments import File
from handraise.team.blocking import run_blocking


class AdviceMethods(ABC):
    @abstractmethod
    def _advising(self) -> AbstractAsyncContextManager[Adviser]:
        """An adviser, with the team's models open."""

    def advise(self, request: str, **options: Any) -> Advice:
        """A recommendation that meets a person's constraints. See `aadvise`."""
        return run_blocking(self.aadvise(request, **options))

    async def aadvise(
        self,
        request: str,
        *,
        catalog: Catalog | None = None,
        require: Constraints = (),
        prefer: Constraints = (),
        person: str | None = None,
        traits: Mapping[str, Any] | None = None,
        method: str | Method = "handraise",
    ) -> Advice:
        wish = Wish(request, listed(require), listed(prefer), person, traits)
        async with self._advising() as adviser:
            return await adviser.advise(wish, catalog, method)

    def advise_all(self, requests: Wishes, out: File | None = None, **options: Any) -> list[Advice]:
        """Advice on a file or list of requests. Run again, it resumes. See `Adviser.advise_all`."""
        return run_blocking(self.aadvise_all(requests, out, **options))

    async def aadvise_all(self, requests: Wishes, out: File | None = None, **options: Any) -> list[Advice]:
        async with self._advising() as adviser:
            return await adviser.advise_all(requests, out, **options)

    def advice(self, id: str, catalog: Catalog | None = None) -> Advice:
        """Earlier advice. One that waits takes up the expert's answer, if it has come."""
        return run_blocking(self.aadvice(id, catalog))

    async def aadvice(self, id: str, catalog: Catalog | None = None) -> Advice:
        async with self._advising() as adviser:
            return await adviser.current(id, catalog)

    def decide(self, id: str, accepted: bool, reason: str = "", catalog: Catalog | None = None) -> Advice:
        """Record a person's decision on advice. Returns that advice if they accepted, or else the next."""
        return run_blocking(self.adecide(id, accepted, reason, catalog))

    async def adecide(
        self, id: str, accepted: bool, reason: str = "", catalog: Catalog | None = None
    ) -> Advice:
        async with self._advising() as adviser:
            return await adviser.decide(id, accepted, reason, catalog)

    def clarify(self, id: str, answer: str | int, catalog: Catalog | None = None) -> Advice:
        """Answer `unsure` advice, with an option, its number from 1, or other words. Returns the next."""
        return run_blocking(self.aclarify(id, answer, catalog))

    async def aclarify(self, id: str, answer: str | int, catalog: Catalog | None = None) -> Advice:
        async with self._advising() as adviser:
            return await adviser.clarify(id, answer, catalog)

    def revise(self, id: str, **options: Any) -> Advice:
        """Advise again, with these constraints in place of all that was read. See `arevise`."""
        return run_blocking(self.arevise(id, **options))

    async def arevise(
        self, id: str, *, require: Constraints = (), prefer: Constraints = (), catalog: Catalog | None = None
    ) -> Advice:
        async with self._advising() as adviser:
            return await adviser.revise(id, require, prefer, catalog)
