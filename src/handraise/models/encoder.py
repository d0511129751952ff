"""Sentence embeddings from a mean-pooled ONNX model, with no PyTorch."""

import threading
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from handraise.errors import UnavailableError

DEFAULT_ENCODER = "Xenova/all-MiniLM-L6-v2"

WINDOW_TOKENS = 256
LONGEST_TEXT = 4_000  # characters; a longer text is represented by its two ends
BATCH_TOKENS = 1_024
TEXTS_AT_ONCE = 4_096  # bounds the memory that tokens take


class Encoder:
    """Turns texts into unit vectors.

    `source` is a hub id or a folder, holding `tokenizer.json` and `onnx/model.onnx`. It is loaded
    on first use. One encoder may serve many threads.
    """

    def __init__(self, source: str = DEFAULT_ENCODER) -> None:
        self.name = source
        self._lock = threading.Lock()
        self._model: _OnnxModel | None = None

    def encode(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """One row per text. A text longer than one window is the mean over its windows."""
        model = self._loaded()
        vectors = np.zeros((len(texts), model.width), np.float32)
        for start in range(0, len(texts), TEXTS_AT_ONCE):
            windows = model.windows(texts[start : start + TEXTS_AT_ONCE])
            for batch in _batches(windows):
                rows, tokens = zip(*batch, strict=True)
                np.add.at(vectors, start + np.array(rows), model.token_sums(tokens))
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)
        return vectors

    def _loaded(self) -> "_OnnxModel":
        with self._lock:
            if self._model is None:
                try:
                    files = (locate(self.name, name) for name in ("tokenizer.json", "onnx/model.onnx"))
                    self._model = _load(*((file, Path(file).stat().st_mtime_ns) for file in files))
                except Exception as error:  # the hub, tokenizers and ONNX Runtime share no base class
                    cause = str(error).strip().partition("\n")[0] or type(error).__name__
                    raise UnavailableError(f"Cannot load the encoder {self.name}: {cause}") from error
            return self._model


@lru_cache(1)
def _load(tokenizer: tuple[str, int], model: tuple[str, int]) -> "_OnnxModel":
    """Each is a file and when it was changed. The teams of one process share the model that they make."""
    return _OnnxModel(tokenizer[0], model[0])


class _OnnxModel:
    def __init__(self, tokenizer: str, model: str) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        self._tokenizer = Tokenizer.from_file(tokenizer)
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(WINDOW_TOKENS)
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # leave idle cores free
        self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        self.width: int = self.token_sums([self._tokenizer.encode("text").ids]).shape[1]

    def windows(self, texts: Sequence[str]) -> list[tuple[int, list[int]]]:
        """Each window's token ids, with the position of its text."""
        encodings = self._tokenizer.encode_batch([excerpt(text, LONGEST_TEXT) for text in texts])
        return [
            (row, part.ids) for row, first in enumerate(encodings) for part in (first, *first.overflowing)
        ]

    def token_sums(self, windows: Sequence[list[int]]) -> NDArray[np.float32]:
        lengths = np.array([len(window) for window in windows])
        mask = np.arange(lengths.max()) < lengths[:, None]
        ids = np.zeros(mask.shape, np.int64)
        ids[mask] = np.concatenate(windows)
        known: dict[str, Any] = {
            "input_ids": ids,
            "attention_mask": mask.astype(np.int64),
            "token_type_ids": np.zeros_like(ids),
        }
        states = self._session.run(None, {i.name: known[i.name] for i in self._session.get_inputs()})[0]
        return np.asarray((states * mask[:, :, None]).sum(axis=1), np.float32)


def excerpt(text: str, characters: int) -> str:
    """The text, less its middle if it is longer than `characters`, and safe to encode as UTF-8."""
    half = characters // 2
    kept = text if len(text) <= characters else f"{text[:half]} {text[-half:]}"
    return kept.encode(errors="replace").decode()


def _batches(windows: list[tuple[int, list[int]]]) -> Iterator[list[tuple[int, list[int]]]]:
    """Windows of like length together, so that little work goes into padding."""
    longest_first = sorted(windows, key=lambda window: -len(window[1]))
    start = 0
    while start < len(longest_first):
        size = BATCH_TOKENS // max(len(longest_first[start][1]), 1)
        yield longest_first[start : start + size]
        start += size


def locate(source: str, filename: str) -> str:
    if Path(source).is_dir():
        return str(Path(source, filename).resolve(strict=True))
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(source, filename)
    return cached if isinstance(cached, str) else hf_hub_download(source, filename)
