"""vLLM's runtime LoRA API, as in the source of versions 0.11.0, the oldest that we support, and 0.36.0."""

import asyncio
import json
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from pydantic import BaseModel, ValidationError

from handraise.errors import UnavailableError
from handraise.models.openai_endpoint import Endpoint, HttpReply, send
from handraise.models.openai_faults import Fault, status_fault
from handraise.models.providers.base import below

_NO_API = "start vLLM with VLLM_ALLOW_RUNTIME_LORA_UPDATING=True"
# What a failed load says, and the cure.
_CURES = {
    "No adapter found": "give --adapter-dir a folder that the server can read",
    "Permission denied": "give --adapter-dir a folder that the server can read",
    "LoRA is not enabled": "start vLLM with --enable-lora",
    "max_lora_rank": "start vLLM with a higher --max-lora-rank",
    "expected target modules": "this vLLM cannot adapt those layers; upgrade it, or use a local: model",
}


class NoReplyError(UnavailableError):
    """The server may be restarting."""


@dataclass(eq=False)
class ServedAdapter:
    name: str
    place: Callable[[], str]
    """Puts the files where the server can read them, and returns their folder as the server sees it."""
    loads: int = 0
    loading: threading.Lock = field(default_factory=threading.Lock)


class _Card(BaseModel):
    id: str
    owned_by: str | None = None
    root: str | None = None
    parent: str | None = None


class _Cards(BaseModel):
    data: list[_Card]


class Vllm:
    """The server of one model. Its calls block."""

    def __init__(
        self, model: str, endpoint: Endpoint, timeout: float, adapter_dir: str | None = None
    ) -> None:
        self.model, self.url, self.adapter_dir = model, endpoint.url, adapter_dir
        self._endpoint, self._timeout = endpoint, timeout
        self._name = f"openai:{model}@{endpoint.url}"

    def base_weights(self) -> str:
        """The hub id or folder that `vllm serve` was given."""
        response = self._call("GET", "models")
        try:
            cards = _Cards.model_validate_json(response.body).data
        except ValidationError:
            cards = []
        if not any(card.owned_by == "vllm" for card in cards):
            raise UnavailableError(
                f"{self._name}: adapters need a local: model or vLLM, and this server is not vLLM; "
                "add one, as in --model local:HuggingFaceTB/SmolLM2-135M-Instruct"
            )
        card = next((card for card in cards if card.id == self.model), None)
        if card is None or card.parent:
            bases = self._endpoint.quote(", ".join(card.id for card in cards if not card.parent))
            raise UnavailableError(f"{self._name}: adapters need the server's base model, which is {bases}")
        return card.root or card.id

    def load(self, adapter: ServedAdapter, loads: int) -> None:
        """Load an adapter that was missed after this many loads, unless another call has done so since."""
        with adapter.loading:
            if adapter.loads != loads:
                return
            self.base_weights()  # the server may have come back with another model
            response = self._load(adapter.name, adapter.place())
            # vLLM loads under a lock for the name, so of racing processes one loads and the rest hear this.
            if response.status >= 300 and b"has already been loaded" not in response.body:
                raise self._refusal(response)
            adapter.loads += 1

    def check(self, name: str, path: str) -> None:
        """Load an adapter, and unload it again."""
        if (response := self._load(name, path)).status >= 300:
            raise self._refusal(response)
        self.unload(name)

    def unload(self, name: str) -> None:
        """A 404 means that it is not loaded, or that the server could never have loaded it."""
        response = self._call("POST", "unload_lora_adapter", lora_name=name)
        if response.status not in (200, 404):
            raise UnavailableError(f"{self._name}: {self._quote(response)}")

    def _load(self, name: str, path: str) -> HttpReply:
        return self._call("POST", "load_lora_adapter", lora_name=name, lora_path=path)

    def _refusal(self, response: HttpReply) -> UnavailableError:
        cure = f"; {_cure(response)}" * bool(_cure(response))
        return UnavailableError(f"{self._name} cannot load an adapter ({self._quote(response)}){cure}")

    def _quote(self, response: HttpReply) -> str:
        return self._endpoint.quote(status_fault(response.status, response.body).detail)

    def _call(self, method: str, route: str, **body: str) -> HttpReply:
        with ThreadPoolExecutor(1) as thread:  # this one may be running a loop
            response = thread.submit(asyncio.run, self._send(method, route, body)).result()
        if response.status in (502, 503, 504):
            raise NoReplyError(f"{self._name}: {self._quote(response)}")
        if response.status == 401:
            source = self._endpoint.key_source
            raise UnavailableError(
                f"{self._name}: the key is missing or wrong (HTTP 401); set it in {source}"
            )
        return response

    async def _send(self, method: str, route: str, body: dict[str, str]) -> HttpReply:
        try:
            async with self._endpoint.connect() as client, asyncio.timeout(self._timeout):
                return await send(
                    client, method, below(self.url, route), json.dumps(body).encode() if body else None
                )
        except (Fault, TimeoutError) as error:
            cause = error.detail if isinstance(error, Fault) else f"none within {self._timeout:g} s"
            raise NoReplyError(f"{self._name}: no reply from the server: {cause}") from None


def _cure(response: HttpReply) -> str | None:
    known = (cure for words, cure in _CURES.items() if words.encode() in response.body)
    return next(known, _NO_API if response.status in (404, 405) else None)
