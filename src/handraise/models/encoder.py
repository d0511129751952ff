"""Sentence embeddings from a sentence-transformers model. One that has an ONNX file needs no PyTorch."""

import hashlib
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, lru_cache
from importlib import resources
from pathlib import Path
from posixpath import join
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from handraise.errors import UnavailableError
from handraise.models.encoder_files import Files
from handraise.models.encoder_networks import find_weights, load_network
from handraise.models.encoder_recipe import EncoderRecipe, read_recipe, unit
from handraise.questions.types import digest

DEFAULT_ENCODER = "Xenova/all-MiniLM-L6-v2"
DEFAULT_FILES = ("tokenizer.json", "onnx/model.onnx")

LONGEST_TEXT = 4_000  # characters; a longer text is represented by its two ends
BATCH_TOKENS = 1_024
TEXTS_AT_ONCE = 4_096  # bounds the memory that tokens take
UNRELATED_SIMILARITY = 0.15
"""A model that finds unrelated sentences more alike than this has its vectors centred."""


class _Parts(NamedTuple):
    recipe: EncoderRecipe
    weights: tuple[Path, ...]
    tokenizer: Path

    @property
    def files(self) -> list[Path]:
        return [
            *self.weights,
            self.tokenizer,
            *(path for layer in self.recipe.layers for path in layer or ()),
        ]


class Encoder:
    """Turns texts into unit vectors, on a scale where unrelated texts have a similarity near 0.

    `source` is a hub id or a folder. After a `#` it may name one of the model's prompts, or spell one out.
    It is loaded on first use. One encoder may serve many threads.
    """

    def __init__(self, source: str = DEFAULT_ENCODER) -> None:
        self.name = source
        self._lock = threading.Lock()

    @cached_property
    def key(self) -> str:
        """What its vectors are stored under. It changes with the model's files, whatever their name."""
        if self.name == DEFAULT_ENCODER:
            return self.name
        with self._loading():
            recipe, contents = self._parts.recipe, [*map(_hash, self._parts.files)]
        return f"{self.name} {digest(repr(replace(recipe, layers=())), len(recipe.layers), contents)[:12]}"

    def encode(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """One row per text. A text longer than one window is the mean over its windows."""
        with self._loading():
            centre = self._centre
        vectors = self.uncentred(texts)
        return vectors if centre is None else unit(vectors - centre)

    def uncentred(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """The model's own vectors, scaled to length 1."""
        with self._loading():
            model = self._model
        return model.encode(texts)

    @contextmanager
    def _loading(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except Exception as error:  # the hub, tokenizers and the runtimes share no base class
                cause = str(error).strip().partition("\n")[0] or type(error).__name__
                raise UnavailableError(f"Cannot load the encoder {self.name}: {cause}") from error

    @cached_property
    def _parts(self) -> _Parts:
        source, has_prompt, prompt = (
            (self.name, "", "") if Path(self.name).is_dir() else self.name.partition("#")
        )
        files = Files(source, DEFAULT_FILES if source == DEFAULT_ENCODER else None)
        recipe = read_recipe(files, prompt if has_prompt else None)
        tokenizer = files.require(join(recipe.folder, "tokenizer.json"))
        return _Parts(recipe, tuple(find_weights(files, recipe.folder)), tokenizer)

    @cached_property
    def _model(self) -> "_Model":
        return _load(self._parts, *(path.stat().st_mtime_ns for path in self._parts.files))

    @cached_property
    def _centre(self) -> NDArray[np.float32] | None:
        """Some models put all texts within 0.7 of each other, which would pass every threshold."""
        if self.name == DEFAULT_ENCODER:  # on which the thresholds were set
            return None
        sentences = (resources.files(__package__) / "unrelated.txt").read_text("utf-8").splitlines()
        vectors = self._model.encode([each for each in sentences if not each.startswith("#")])
        similarity = (vectors @ vectors.T)[np.triu_indices(len(vectors), 1)].mean()
        return vectors.mean(axis=0) if similarity > UNRELATED_SIMILARITY else None


@lru_cache(1)
def _load(parts: _Parts, *changed: int) -> "_Model":
    """The teams of one process share a model, until one of its files is `changed`."""
    return _Model(parts)


class _Model:
    def __init__(self, parts: _Parts) -> None:
        from tokenizers import Tokenizer

        self._recipe, self._layers = parts.recipe, parts.recipe.load_layers()
        self._network = load_network(parts.weights[0])
        self._tokenizer = Tokenizer.from_file(str(parts.tokenizer))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(parts.recipe.window)
        prompt = self._tokenizer.encode(self._cased(parts.recipe.prompt))
        is_left_out = parts.recipe.prompt and not parts.recipe.pools_prompt
        self._unpooled = len(prompt.ids) - prompt.special_tokens_mask[-1] if is_left_out else 0
        self._pooled_width = self._pooled([self._tokenizer.encode("text").ids]).shape[1]

    def encode(self, texts: Sequence[str]) -> NDArray[np.float32]:
        vectors = np.zeros((len(texts), self._pooled_width), np.float32)
        lengths = np.zeros((len(texts), 1), np.float32)
        for start in range(0, len(texts), TEXTS_AT_ONCE):
            for batch in _batches(self._windows(texts[start : start + TEXTS_AT_ONCE])):
                rows, windows = zip(*batch, strict=True)
                sizes = np.array([[len(window)] for window in windows], np.float32)
                np.add.at(vectors, start + np.array(rows), self._pooled(windows) * sizes)
                np.add.at(lengths, start + np.array(rows), sizes)
        vectors /= lengths
        for layer in self._layers:
            vectors = layer(vectors)
        return unit(vectors).astype(np.float32, copy=False)

    def _windows(self, texts: Sequence[str]) -> list[tuple[int, list[int]]]:
        """Each window's token ids, with the position of its text. Every window begins with the prompt."""
        prompt, windows = self._cased(self._recipe.prompt), []
        left = {row: prompt + self._cased(excerpt(text, LONGEST_TEXT)) for row, text in enumerate(texts)}
        while left:
            encodings, rest = self._tokenizer.encode_batch([*left.values()]), {}
            for (row, text), first in zip(left.items(), encodings, strict=True):
                parts = [first] if prompt else [first, *first.overflowing]
                windows += [(row, part.ids or [0]) for part in parts]  # an empty text may have no token
                end = max((stop for _, stop in first.offsets), default=0) if prompt else 0
                if end > len(prompt) and first.overflowing:
                    rest[row] = prompt + text[end:]
            left = rest
        return windows

    def _pooled(self, windows: Sequence[list[int]]) -> NDArray[np.float32]:
        lengths = np.array([len(window) for window in windows])
        mask = np.arange(lengths.max()) < lengths[:, None]
        ids = np.zeros(mask.shape, np.int64)
        ids[mask] = np.concatenate(windows)
        states = self._network(ids, mask.astype(np.int64))
        own = (each[min(self._unpooled, end - 1) : end] for each, end in zip(states, lengths, strict=True))
        return np.array([*map(self._recipe.pool, own)], np.float32)

    def _cased(self, text: str) -> str:
        return text.lower() if self._recipe.lowercase else text


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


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
        size = max(BATCH_TOKENS // len(longest_first[start][1]), 1)
        yield longest_first[start : start + size]
        start += size
