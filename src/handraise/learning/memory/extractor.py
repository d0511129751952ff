"""The team member that learns records whose values are copied from the question."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

import numpy as np

from handraise.kinds.quoting import SourceText
from handraise.kinds.record import Json
from handraise.learning.memory.chain import Chains, fit_chain
from handraise.learning.memory.features import Matrix, blocks
from handraise.learning.memory.student import Guess, Pool, PoolStudent
from handraise.numerics import Array
from handraise.numerics.sparse import Sparse
from handraise.questions.json_values import dump, flatten, parse, scalars
from handraise.questions.types import Question

LEAST_EXAMPLES, MOST_WORDS, MOST_FIELDS = 5, 300, 40
"""The last two are for one text and one schema."""
MOST_WORDS_IN_ALL = 40_000
PENALTY, STEPS, MEANING = 0.2, 50, 3.0
"""The last is the length of a word's vector, beside cues of 1."""
TWICE = 0.2
"""What is left of a guess's chance when it gives two values to a field that takes one."""
NO_GUESS = Guess("", 0.0, 0.0)
_WORD = re.compile(r"\w+|[^\w\s]")

Encode = Callable[[Sequence[str]], Sequence[Matrix]]


class CuesAndVectors:
    """A row for each word: its cues, and then its vector, which is stored once for all its `uses`."""

    def __init__(self, cues: Sparse, uses: Sparse, vectors: Array) -> None:
        self._cues, self._uses, self._vectors = cues, uses, vectors
        self.width = cues.width + vectors.shape[1]

    def scores(self, weights: Array) -> Array:
        of_cues, of_vectors = weights[: self._cues.width], weights[self._cues.width :]
        return np.asarray(self._cues @ of_cues + (self._vectors @ of_vectors)[self._uses.columns])

    def totals(self, by_word: Array) -> Array:
        return np.concatenate([self._cues.T @ by_word, self._vectors.T @ (self._uses.T @ by_word)])


class Extractor(PoolStudent):
    """Tags each word as outside every value, or as beginning or continuing one of a field.

    It goes by a word's spelling and meaning, and its neighbours'. It can only copy from the question, so it
    never repeats what another asker wrote.
    """

    def __init__(
        self,
        texts: Sequence[str],
        answers: Sequence[str],
        kind: Json,
        encode: Encode,
        pool: Pool | None = None,
    ) -> None:
        super().__init__(pool or Pool([], np.zeros((0, 1), np.float32)))
        self._kind, self._encode, self._fields = kind, encode, kind.shape.named_fields[:MOST_FIELDS]
        tried = _within_limit(texts)
        tagged = [
            (text, tags)
            for text, answer in zip(tried, answers, strict=False)
            if (tags := self._tags(text, answer))
        ]
        self._share = len(tagged) / max(1, len(tried))
        """Of the experts' records, those that copying could have given."""
        self.is_fit = len(tagged) >= LEAST_EXAMPLES and self._share >= 0.5
        if not self.is_fit:
            return
        words = [_WORD.findall(text) for text, _ in tagged]
        counts = Counter(cue for each in words for cues in _cues(each) for cue in cues)
        self._cues = {cue: i for i, cue in enumerate(c for c, n in counts.items() if n > 1 or c[0] == "word")}
        tag = np.arange(1 + 2 * len(self._fields))
        allowed = (tag % 2 == 1) | (tag == 0) | (tag[:, None] == tag) | (tag[:, None] == tag - 1)
        truth = np.concatenate([tags for _, tags in tagged])
        chains = Chains([*map(len, words)])
        self._weights, self._moves = fit_chain(chains, self._columns(words), truth, allowed, PENALTY, STEPS)

    def guess(self, texts: Sequence[str], embeddings: Matrix) -> list[Guess]:
        return [guess for block in blocks(len(texts)) for guess in self._guess(texts[block])]

    def place(self, texts: Sequence[str], embeddings: Matrix) -> Matrix:
        return embeddings

    def _guess(self, texts: Sequence[str]) -> list[Guess]:
        readable = {
            i: each for i, text in enumerate(texts) if 0 < len(each := _WORD.findall(text)) <= MOST_WORDS
        }
        guesses = [NO_GUESS] * len(texts)
        if not readable:
            return guesses
        chains = Chains([*map(len, readable.values())])
        tags, chances = chains.best(self._columns([*readable.values()]).scores(self._weights), self._moves)
        for i, own, chance in zip(readable, np.split(tags, chains.starts[1:]), chances.tolist(), strict=True):
            record, is_whole = self._record(texts[i], own.tolist())
            if record is not None:
                confidence = min(chance, 1.0) * self._share * (1 if is_whole else TWICE)
                guesses[i] = Guess(record, confidence, confidence / 4)
        return guesses

    def _tags(self, text: str, answer: str) -> list[int] | None:
        """Field i begins with tag 2i + 1, and goes on with 2i + 2. None if no tags give this record."""
        words, source = [*_WORD.finditer(text)], SourceText(text)
        if not 0 < len(words) <= MOST_WORDS:
            return None
        record, tags = flatten(parse(answer)), [0] * len(words)
        values = [(i, value) for i, name in enumerate(self._fields) for value in scalars(record.get(name))]
        for field, value in sorted(values, key=lambda pair: -len(str(pair[1]))):
            spans = sorted(source.spans(value), key=lambda span: text[slice(*span)] != value)
            covered = ([i for i, w in enumerate(words) if start <= w.start() < end] for start, end in spans)
            for place, i in enumerate(next((c for c in covered if not any(tags[i] for i in c)), [])):
                tags[i] = 2 * field + (2 if place else 1)
        copied, _ = self._record(text, tags)
        return tags if copied is not None and self._kind.same(copied, answer, Question(text)) else None

    def _record(self, text: str, tags: Sequence[int]) -> tuple[str | None, bool]:
        """What the tags say, if that fits the schema, and whether it holds every value that they mark."""
        spans: dict[str, list[list[int]]] = {}
        for word, tag, before in zip(_WORD.finditer(text), tags, [0, *tags], strict=False):
            if tag and (tag % 2 or before not in (tag - 1, tag)):
                spans.setdefault(self._fields[(tag - 1) // 2], []).append([word.start(), word.end()])
            elif tag:
                spans[self._fields[(tag - 1) // 2]][-1][1] = word.end()
        shape, cells, is_whole = self._kind.shape, {}, True
        for name, found in spans.items():
            values, is_list = [text[start:end] for start, end in found], shape.fields[name].type == "array"
            cells[name] = ";".join(values) if is_list else values[0]
            is_whole &= is_list or len(values) == 1
        return self._kind.extract(dump(shape.from_cells(cells)), Question(text)), is_whole

    def _columns(self, texts: Sequence[Sequence[str]]) -> CuesAndVectors:
        rows = ([self._cues[c] for c in cues if c in self._cues] for words in texts for cues in _cues(words))
        known, which = np.unique([word.casefold() for words in texts for word in words], return_inverse=True)
        return CuesAndVectors(
            Sparse.of_rows(rows, len(self._cues)),
            Sparse.of_rows(which[:, None].tolist(), len(known)),
            MEANING * np.array(self._encode(known.tolist()), float),
        )


def _within_limit(texts: Sequence[str]) -> Sequence[str]:
    totals = np.cumsum([min(len(_WORD.findall(text)), MOST_WORDS) for text in texts])
    return texts[: int(np.searchsorted(totals, MOST_WORDS_IN_ALL, "right"))]


def _cues(words: Sequence[str]) -> Iterator[list[tuple[str, ...]]]:
    """For each word, what it and those around it look like."""
    folded = ["", "", *(word.casefold() for word in words), "", ""]
    shapes = ["", *map(_shape, words), ""]
    for i in range(len(words)):
        far_before, before, word, after, far_after = folded[i : i + 5]
        yield [
            ("any",),
            ("word", word),
            ("before", before),
            ("after", after),
            ("far before", far_before),
            ("far after", far_after),
            ("with before", before, word),
            ("with after", word, after),
            ("start", word[:3]),
            ("end", word[-3:]),
            ("shape", shapes[i + 1], str(min(len(word), 4))),
            ("shape after word", before, shapes[i + 1]),
            ("shapes", *shapes[i : i + 3]),
            ("shape before", shapes[i]),
            ("shape after", shapes[i + 2]),
        ]


def _shape(word: str) -> str:
    """`Oslo` gives `Aa`, and `B52` gives `A0`."""
    kinds = ("0" if c.isdigit() else "A" if c.isupper() else "a" if c.isalpha() else c for c in word)
    return "".join(kind for kind, _ in groupby(kinds))
