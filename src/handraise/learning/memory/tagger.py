"""The team member that learns `tags` questions from the expert's answers."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from handraise.learning.logistic import Logistic
from handraise.learning.memory.features import Matrix, blocks
from handraise.learning.memory.ngrams import LONGEST_TEXT, WORD, Overlaps, character_ngrams
from handraise.learning.memory.student import Guess, Pool, PoolStudent, label_text
from handraise.models.encoder import excerpt
from handraise.numerics.linear import solve_positive
from handraise.numerics.probability import sigmoid
from handraise.numerics.sparse import Sparse
from handraise.questions.json_values import dump

MOST_EXAMPLES, MOST_ANCHORS, MOST_PAIRS = 3_000, 1_000, 100_000
RIDGE, SHARPNESS = 0.1, 4
CUE_PENALTY = 0.1
NGRAM_SIZES = range(2, 5)

Encode = Callable[[Sequence[str]], Sequence[Matrix]]
Views = tuple[Matrix, Sparse, Matrix]


class Tagger(PoolStudent):
    """Kernel ridge regression scores every tag, by a text's meaning, its spelling and its single words.

    One logistic regression for all tags turns a score, and the likeness of the tag's name, into a chance.
    It is fitted on leave-one-out scores, so the product of those chances is that of the whole set.
    """

    def __init__(
        self,
        texts: Sequence[str],
        embeddings: Matrix,
        answers: Sequence[Sequence[str]],
        labels: Sequence[str],
        encode: Encode,
        pool: Pool | None = None,
    ) -> None:
        super().__init__(pool or Pool([], embeddings[:0]))
        texts, embeddings, answers = (
            texts[:MOST_EXAMPLES],
            embeddings[:MOST_EXAMPLES],
            answers[:MOST_EXAMPLES],
        )
        self._labels, self._encode = labels, encode
        self._names = np.array(encode([*map(label_text, labels)]))
        common = Counter(word for text in texts for word in _words(text)).most_common(MOST_ANCHORS)
        self._anchors = np.vstack([self._names, *encode([word for word, _ in common])])

        targets = np.array([[label in tags for label in labels] for tags in map(set, answers)], np.float32)
        self._uses = targets.sum(axis=0)
        views = self._views(texts, embeddings)
        self._examples = views[0], Overlaps(views[1]), views[2]
        grams = self._grams(views)
        self._centres = [gram.mean(axis=0) for gram in grams]
        centred = [_centred(gram, centre) for gram, centre in zip(grams, self._centres, strict=True)]
        self._scales = [3 * max(float(np.diag(gram).mean()), 1e-6) for gram in centred]
        identity = np.eye(len(texts), dtype=np.float32)
        inverse = solve_positive(self._kernel(grams) + RIDGE * identity, identity)
        self._weights = inverse @ targets

        left_out = targets - self._weights / np.diag(inverse)[:, None]
        rows = slice(max(1, MOST_PAIRS // len(labels)))
        cues = self._cues(left_out[rows], embeddings[rows], views[2][rows], self._uses - targets[rows])
        columns, right = cues.reshape(-1, cues.shape[2]), targets[rows].ravel()
        model = Logistic(columns, right, np.zeros(1), np.full(cues.shape[2], CUE_PENALTY))
        self._blend = model.fit(np.ones(len(right)))

    def guess(self, texts: Sequence[str], embeddings: Matrix) -> list[Guess]:
        guesses = []
        for block in blocks(len(texts)):
            views = self._views(texts[block], embeddings[block])
            scores = self._kernel(self._grams(views)) @ self._weights
            chances = sigmoid(self._cues(scores, embeddings[block], views[2], self._uses) @ self._blend)
            for chosen, whole in zip(
                chances > 0.5, np.maximum(chances, 1 - chances).prod(axis=1), strict=True
            ):
                tags = [self._labels[place] for place in np.flatnonzero(chosen).tolist()]
                guesses.append(Guess(dump(tags), float(whole), float(whole) / 4))
        return guesses

    def place(self, texts: Sequence[str], embeddings: Matrix) -> Matrix:
        return embeddings

    def _views(self, texts: Sequence[str], embeddings: Matrix) -> Views:
        """The last has, for each tag's name and each common word, the likeness of the text's nearest word."""
        words = [_words(text) for text in texts]
        place = {word: i for i, word in enumerate(dict.fromkeys(word for each in words for word in each))}
        likeness = np.array(self._encode([*place])) @ self._anchors.T
        nearest = np.array([likeness[[place[word] for word in each]].max(axis=0) for each in words])
        ngrams = character_ngrams(texts, NGRAM_SIZES)
        return embeddings, ngrams, np.exp(SHARPNESS * (nearest - 1))

    def _grams(self, views: Views) -> list[Matrix]:
        """Each view's products with the examples'."""
        (meaning, ngrams, words), examples = views, self._examples
        return [meaning @ examples[0].T, examples[1].of(ngrams), words @ examples[2].T]

    def _kernel(self, grams: Sequence[Matrix]) -> Matrix:
        parts = zip(grams, self._centres, self._scales, strict=True)
        return np.asarray(sum(_centred(gram, centre) / scale for gram, centre, scale in parts) + RIDGE)

    def _cues(self, scores: Matrix, embeddings: Matrix, words: Matrix, uses: Matrix) -> Matrix:
        """By text, tag and cue."""
        by_word = 1 + np.log(words[:, : len(self._labels)]) / SHARPNESS
        known = np.broadcast_to(np.log1p(uses), scores.shape)
        by_score = (scores, scores - scores.max(axis=1, keepdims=True), np.sqrt(scores.clip(min=0)))
        by_name = (by_word, by_word**3, embeddings @ self._names.T)
        by_uses = (np.ones_like(scores), known, known * scores, known * by_word)
        return np.stack([*by_score, *by_name, *by_uses], axis=2, dtype=np.float32)


def _words(text: str) -> list[str]:
    return [*dict.fromkeys(WORD.findall(excerpt(text, LONGEST_TEXT).casefold()))] or [""]


def _centred(gram: Matrix, centre: Matrix) -> Matrix:
    """The products as they would be with the examples' mean taken from every vector."""
    return np.asarray(gram - gram.mean(axis=1, keepdims=True) - centre + centre.mean())
