"""Whether one text follows from another, by a DeBERTa-v3 inference model, with no PyTorch.

The forward pass (He et al. 2021, arXiv 2006.03654) is in NumPy, and reads the publisher's own weights.
"""

import json
import threading
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from handraise.errors import UnavailableError
from handraise.models.encoder import locate

DEFAULT_JUDGE = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
CACHED_VERDICTS = 4_096
_WORDS = "deberta.embeddings.word_embeddings.weight"
Array = NDArray[np.float32]


class Entailment:
    """`source` is a hub id or a folder. It is loaded on first use. One model may serve many threads."""

    def __init__(self, source: str = DEFAULT_JUDGE) -> None:
        self.name = source
        self._lock = threading.Lock()
        self._model: _Deberta | None = None
        self.probability = lru_cache(CACHED_VERDICTS)(self._probability)

    def _probability(self, premise: str, claim: str) -> float:
        """That the claim follows from the premise. Zero if the model cannot read both in full."""
        with self._lock:  # one pass at a time, as each already uses every core
            if self._model is None:
                try:
                    self._model = _Deberta(self.name)
                except Exception as error:  # the hub, tokenizers and safetensors share no base class
                    cause = str(error).strip().partition("\n")[0] or type(error).__name__
                    raise UnavailableError(
                        f"Cannot load the entailment model {self.name}: {cause}"
                    ) from error
            return self._model.entailment(premise, claim)


SHARED = Entailment()
"""The default model, so that a process holds its weights once."""


class _Deberta:
    def __init__(self, source: str) -> None:
        from safetensors.numpy import load_file
        from tokenizers import Tokenizer

        config = json.loads(Path(locate(source, "config.json")).read_bytes())
        self._heads, self._epsilon = config["num_attention_heads"], config["layer_norm_eps"]
        self._span, self._longest = config["position_buckets"], config["max_position_embeddings"]
        self._entailed = config["label2id"]["entailment"]
        self._tokenizer = Tokenizer.from_file(locate(source, "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        weights = load_file(locate(source, "model.safetensors"))
        self._words = weights.pop(_WORDS)
        self._weights = {name: array.astype(np.float32, copy=False) for name, array in weights.items()}
        distances = self._norm("deberta.encoder", self._weights["deberta.encoder.rel_embeddings.weight"])
        layers = (f"deberta.encoder.layer.{index}" for index in range(config["num_hidden_layers"]))
        self._distances = {
            layer: (self._project(layer, "query", distances), self._project(layer, "key", distances))
            for layer in layers
        }

    def entailment(self, premise: str, claim: str) -> float:
        premise, claim = (text.encode(errors="replace").decode() for text in (premise, claim))
        encoding = self._tokenizer.encode(premise, claim)
        if len(encoding) > self._longest:
            return 0.0
        states = self._norm("deberta.embeddings", self._words[encoding.ids].astype(np.float32))
        buckets = self._buckets(len(states))
        for layer in self._distances:
            attended = self._linear(f"{layer}.attention.output.dense", self._attend(layer, states, buckets))
            states = self._norm(f"{layer}.attention.output", states + attended)
            wide = _gelu(self._linear(f"{layer}.intermediate.dense", states))
            states = self._norm(f"{layer}.output", states + self._linear(f"{layer}.output.dense", wide))
        logits = self._linear("classifier", _gelu(self._linear("pooler.dense", states[0])))
        return float(_softmax(logits)[self._entailed])

    def _buckets(self, length: int) -> NDArray[np.intp]:
        """The embedding of each query's distance from each key: exact when near, logarithmic when far."""
        offset, near = np.subtract.outer(np.arange(length), np.arange(length)), self._span // 2
        growth = np.log(np.maximum(abs(offset), near) / near) / np.log((self._longest - 1) / near)
        distance = np.minimum(abs(offset), near) + np.ceil(growth * (near - 1))
        return np.asarray(np.sign(offset) * distance + self._span, np.intp)

    def _attend(self, layer: str, states: Array, buckets: NDArray[np.intp]) -> Array:
        """Each score sums content to content, content to distance and distance to content."""
        query, key, value = (self._project(layer, role, states) for role in ("query", "key", "value"))
        first, last = buckets.min(), buckets.max()
        distance_query, distance_key = (part[:, first : last + 1] for part in self._distances[layer])
        token, bucket = np.arange(len(states)), buckets - first
        scores = query @ key.mT
        scores += (query @ distance_key.mT)[:, token[:, None], bucket]
        scores += (key @ distance_query.mT)[:, token[None, :], bucket]
        mixed = _softmax(scores / (3 * query.shape[-1]) ** 0.5) @ value
        return mixed.swapaxes(0, 1).reshape(states.shape)

    def _project(self, layer: str, role: str, states: Array) -> Array:
        """Shaped (head, token, width)."""
        projected = self._linear(f"{layer}.attention.self.{role}_proj", states)
        return projected.reshape(len(states), self._heads, -1).swapaxes(0, 1)

    def _linear(self, name: str, x: Array) -> Array:
        return np.asarray(x @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"])

    def _norm(self, name: str, x: Array) -> Array:
        unit = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + self._epsilon)
        scale, shift = (self._weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return np.asarray(unit * scale + shift)


def _gelu(x: Array) -> Array:
    """The tanh form, which is within 0.001 of the exact one and quicker."""
    return np.asarray(0.5 * x * (1 + np.tanh(0.7978846 * x * (1 + 0.044715 * x * x))))


def _softmax(x: Array) -> Array:
    powers = np.exp(x - x.max(-1, keepdims=True))
    return np.asarray(powers / powers.sum(-1, keepdims=True))
