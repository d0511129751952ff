"""vLLM's runtime LoRA API, as in the source of versions 0.11.0, the oldest that we support, and 0.36.0."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from pydantic import BaseModel, ValidationError

from handraise.errors import UnavailableError
from handraise.models.openai_endpoint import Endpoint

if TYPE_CHECKING:
    from httpx import Response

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
            cards = _Cards.model_validate_json(response.content).data
        except ValidationError:
            cards = []
        if not any(card.owned_by == "vllm" for card in cards):
            raise UnavailableError(
                f"{self._name}: adapters need a local: model or vLLM, and this server is not vLLM"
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
            if not response.is_success and "has already been loaded" not in response.text:
                raise self._refusal(response)
            adapter.loads += 1

    def check(self, name: str, path: str) -> None:
        """Load an adapter, and unload it again."""
        if not (response := self._load(name, path)).is_success:
            raise self._refusal(response)
        self.unload(name)

    def unload(self, name: str) -> None:
        """A 404 means that it is not loaded, or that the server could never have loaded it."""
        response = self._call("POST", "unload_lora_adapter", lora_name=name)
        if response.status_code not in (200, 404):
            raise UnavailableError(f"{self._name}: {self._quote(response)}")

    def _load(self, name: str, path: str) -> "Response":
        return self._call("POST", "load_lora_adapter", lora_name=name, lora_path=path)

    def _refusal(self, response: "Response") -> UnavailableError:
        cure = f"; {_cure(response)}" * bool(_cure(response))
        return UnavailableError(f"{self._name} cannot load an adapter ({self._quote(response)}){cure}")

    def _quote(self, response: "Response") -> str:
        try:
            said = str(response.json()["error"]["message"])
        except (ValueError, LookupError, TypeError):
            said = response.text
        return self._endpoint.quote(f"HTTP {response.status_code} {said}")

    def _call(self, method: str, route: str, **body: str) -> "Response":
        import httpx

        url, headers = f"{self.url}/{route}", self._endpoint.headers()
        try:
            response = httpx.request(method, url, json=body or None, headers=headers, timeout=self._timeout)
        except httpx.HTTPError as error:
            raise NoReplyError(f"{self._name}: no reply from the server ({type(error).__name__})") from None
        if response.status_code in (502, 503, 504):
            raise NoReplyError(f"{self._name}: {self._quote(response)}")
        if response.status_code == 401:
            source = self._endpoint.key_source
            raise UnavailableError(
                f"{self._name}: the key is missing or wrong (HTTP 401); set it in {source}"
            )
        return response


def _cure(response: "Response") -> str | None:
    known = (cure for words, cure in _CURES.items() if words in response.text)
    return next(known, _NO_API if response.status_code in (404, 405) else None)
