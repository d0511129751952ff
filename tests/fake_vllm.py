"""A stand-in for vLLM on loopback. Its routes, checks and errors follow the source of version 0.36.0.

    with FakeVllm("served", root="hub/id", script=lambda call, folder: "OK") as server: ...

The script gets the folder of the adapter that the call names, or None for the base model.
"""

import asyncio
import json
from collections import defaultdict
from pathlib import Path

from fake_openai import FakeOpenAI, Response, completion


def refusal(status, message):
    return Response({"error": {"message": message, "type": "Error", "param": None, "code": status}}, status)


class FakeVllm(FakeOpenAI):
    """With `mounts`, a {path as it sees it: real folder}, it can read nothing else."""

    def __init__(
        self,
        model,
        script,
        *,
        root=None,
        runtime_lora=True,
        enable_lora=True,
        max_rank=16,
        mounts=None,
        refused_layer=None,
        **rest,
    ):
        super().__init__(lambda call: self._chat(call, script), **rest)
        self.model, self.root, self.mounts = model, root or model, mounts
        self.runtime_lora, self.enable_lora, self.max_rank = runtime_lora, enable_lora, max_rank
        self.refused_layer = refused_layer
        self.loads = []
        """The name of each adapter that was read from disk."""

    def __enter__(self):
        """After `stop`, this is a restart on the same port."""
        self.adapters, self._locks = {}, defaultdict(asyncio.Lock)
        return super().__enter__()

    @property
    def spec(self):
        return f"openai:{self.model}@{self.url}"

    async def _answer(self, call):
        if call.path == "/v1/chat/completions":
            return await super()._answer(call)
        if call.path == "/v1/models":
            cards = [{"id": self.model, "root": self.root, "parent": None}]
            cards += [{"id": n, "root": str(path), "parent": self.model} for n, path in self.adapters.items()]
            return Response({"object": "list", "data": [card | {"owned_by": "vllm"} for card in cards]})
        routes = {"/v1/load_lora_adapter": self._load, "/v1/unload_lora_adapter": self._unload}
        if not self.runtime_lora or call.path not in routes:
            return Response({"detail": "Not Found"}, 404)
        if call.headers.get("content-type") != "application/json":
            return refusal(400, "Unsupported Media Type: Only 'application/json' is allowed")
        async with self._locks[call.body["lora_name"]]:
            return await routes[call.path](**call.body)

    async def _load(self, lora_name, lora_path):
        if lora_name in self.adapters:
            return refusal(400, f"The lora adapter '{lora_name}' has already been loaded.")
        if not self.enable_lora:
            return refusal(500, "LoRA is not enabled. Use --enable-lora to enable LoRA.")
        folder = Path(lora_path)
        assert folder.is_absolute(), "vLLM would look for it on the hub"
        if self.mounts is not None:
            folder = self.mounts.get(str(folder.parent), Path("/nowhere")) / folder.name
        if not (folder / "adapter_config.json").exists():
            return refusal(404, f"Loading lora {lora_name} failed: No adapter found for {lora_path}")
        config = json.loads((folder / "adapter_config.json").read_text())
        if (rank := max([config["r"], *config.get("rank_pattern", {}).values()])) > self.max_rank:
            return refusal(500, f"LoRA rank {rank} is greater than max_lora_rank {self.max_rank}.")
        if not (folder / "adapter_model.safetensors").exists():
            return refusal(500, f"{lora_path} doesn't contain tensors")
        if self.refused_layer and any(self.refused_layer in each for each in config["target_modules"]):
            return refusal(500, "While loading LoRA, expected target modules in {...} but received [...].")
        await asyncio.sleep(0.05)
        self.adapters[lora_name] = folder
        self.loads.append(lora_name)
        return Response(f"Success: LoRA adapter '{lora_name}' added successfully.".encode())

    async def _unload(self, lora_name):
        if self.adapters.pop(lora_name, None) is None:
            return refusal(404, f"The lora adapter '{lora_name}' cannot be found.")
        return Response(f"Success: LoRA adapter '{lora_name}' removed successfully.".encode())

    def _chat(self, call, script):
        if (name := call.body["model"]) != self.model and name not in self.adapters:
            return refusal(404, f"The model `{name}` does not exist. Valid aliases: {self.model}.")
        said = script(call, self.adapters.get(name))
        if isinstance(said, Response):
            return said
        if choices := call.body.get("structured_outputs", {}).get("choice"):
            said = said if said in choices else choices[0]
        body = completion(said).body
        body["choices"][0]["stop_reason"] = body["prompt_logprobs"] = None
        return Response(body)
