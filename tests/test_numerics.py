"""Our numerical methods against SciPy's and scikit-learn's, which only the tests and benchmarks install."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import linalg, optimize, sparse, special, stats
from sklearn.cluster import AgglomerativeClustering, MiniBatchKMeans
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import pairwise_distances_argmin, roc_auc_score

from handraise.advice.person.network import fit_logistic
from handraise.learning.logistic import Logistic
from handraise.learning.memory.features import unit
from handraise.learning.memory.ngrams import COLUMNS, Overlaps, character_ngrams, phrases
from handraise.numerics import clustering, linear, probability
from handraise.numerics import sparse as sparse_module
from handraise.numerics.lbfgs import minimize, with_gradient
from handraise.numerics.sparse import Sparse
from handraise.numerics.tf_idf import TfIdf

quick = settings(max_examples=30, deadline=None, derandomize=True)
dice = st.integers(0, 10**6).map(np.random.default_rng)
texts = st.lists(st.text("abAİß_7é中 \n\t.'", max_size=30), min_size=1, max_size=25)


def close(actual, expected, tolerance=1e-5):
    np.testing.assert_allclose(actual, expected, tolerance, tolerance)
    assert np.shape(actual) == np.shape(expected)


def random_sparse(rng, height, width):
    """Rows of unequal lengths, some of them empty, and some entries in one place."""
    count = rng.integers(3 * height * width // 2)
    rows, columns = (rng.random(count) ** 3 * height).astype(int), rng.integers(width, size=count)
    values = rng.normal(size=count)
    ours = Sparse.of_entries(values, rows, columns, (height, width))
    return ours, sparse.coo_array((values, (rows, columns)), (height, width)).toarray()


def clusters(rng, count, subjects, noise):
    centres = rng.normal(size=(subjects, 24))
    return unit((centres[rng.integers(subjects, size=count)] + rng.normal(0, noise, (count, 24))).astype("f"))


@quick
@given(dice, st.integers(1, 12), st.integers(1, 12), st.sampled_from([1, 30, 2**16]))
def test_a_sparse_matrix_acts_as_a_dense_one_in_blocks_of_any_size(rng, height, width, cells):
    (ours, dense), (same_shape, same_dense) = (random_sparse(rng, height, width) for _ in range(2))
    other, other_dense = random_sparse(rng, width, 5)
    rows, columns = rng.integers(height, size=7), rng.integers(width, size=(7, 3))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sparse_module, "CACHED_CELLS", cells)
        patch.setattr(sparse_module, "DENSE_CELLS", cells)
        close(ours @ other_dense, dense @ other_dense)
        close(ours.at(rows, columns), dense[rows[:, None], columns])
    close(ours @ other_dense[:, 0], dense @ other_dense[:, 0])
    close(ours.times(other).to_dense(), dense @ other_dense)
    close(ours.T.to_dense(), dense.T)
    close((ours + same_shape).to_dense(), dense + same_dense)
    close(Sparse.stack([ours[rows], ours[rows[:0]], ours]).to_dense(), np.vstack([dense[rows], dense]))
    close(ours.scaled(dense[:, 0]).to_dense(), dense * dense[:, :1])
    close(ours.row_sums(), dense.sum(axis=1))
    close(ours.column_sums(), dense.sum(axis=0))


@quick
@given(texts)
def test_ngrams_are_in_the_columns_that_the_students_weights_were_fitted_with(some):
    for ours, options in (
        (character_ngrams(some, range(1, 4)), {"analyzer": "char_wb", "ngram_range": (1, 3)}),
        (character_ngrams(some, range(2, 5)), {"analyzer": "char_wb", "ngram_range": (2, 4)}),
        (phrases(some), {"token_pattern": r"\w+", "ngram_range": (1, 2)}),
    ):
        theirs = HashingVectorizer(n_features=COLUMNS, binary=True, norm=None, **options).transform(some)
        assert [sorted(columns) for columns, _ in ours] == theirs.tolil().rows.tolist()
        close(Overlaps(ours).of(ours[np.array([0])]), (theirs[:1] @ theirs.T).toarray())


@quick
@given(st.lists(st.lists(st.sampled_from("abcdef"), min_size=1), min_size=1), st.text("abcdefgh"))
def test_tf_idf(documents, query):
    theirs = TfidfVectorizer(analyzer=list, sublinear_tf=True)
    expected = (theirs.fit_transform(documents) @ theirs.transform([query]).T).toarray()[:, 0]
    close(TfIdf(documents).similarities(query), expected)


@pytest.mark.parametrize("size", [1, linear.BLOCK, 3 * linear.BLOCK + 7])
def test_a_kernel_system_is_solved_in_single_precision(size):
    vectors = clusters(rng := np.random.default_rng(0), size, 5, 0.05)
    matrix, targets = np.exp(vectors @ vectors.T - 1) + np.eye(size, dtype="f") / 20, rng.random((size, 3))
    expected = linalg.solve(matrix.astype(float), targets)
    close(found := linear.solve_positive(matrix, targets), expected, 1e-3)
    assert found.dtype == np.float32


@pytest.mark.parametrize(("width", "rank"), [(200, 200), (200, 5), (8, 8)])
def test_principal_axes(width, rank):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(400, rank)) / np.arange(1, rank + 1) ** 0.4 @ rng.normal(size=(rank, width))
    variances, axes = linear.principal_axes(rows.astype("f"), 16)
    expected, true_axes = linalg.eigh(rows.T @ rows / len(rows))
    close(variances, expected[-16:], 1e-3)
    close(np.abs((axes * true_axes[:, -16:]).sum(axis=0))[-rank:], np.ones(min(16, rank)), 1e-3)


@pytest.mark.parametrize("bounds", [None, (-2, 0.5), (1.5, np.inf)])
def test_a_curved_valley_is_followed_to_its_lowest_point_in_few_steps(bounds):
    calls = []

    def loss(point):
        calls.append(point)
        return optimize.rosen(point), optimize.rosen_der(point)

    start = np.clip([0.2, 3, 0.3, 2, -1], *(bounds or (-9, 9)))
    theirs = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds and [bounds] * 5)
    close(minimize(loss, start, steps=200, bounds=bounds), theirs.x, 1e-3)
    assert len(calls) < 3 * theirs.nfev
    close(minimize(with_gradient(optimize.rosen), start, steps=200, bounds=bounds), theirs.x, 1e-2)


def test_a_step_into_undefined_ground_is_taken_back():
    def loss(point):
        return (np.nan if point[0] <= 0 else 50 * point[0] - np.log(point[0])), 50 - 1 / point

    close(minimize(loss, np.array([0.3]), steps=50), [0.02])


@quick
@given(dice)
def test_logistic_regressions(rng):
    columns, importance = rng.normal(size=(200, 6)) * [1, 1, 1, 0.01, 5, 30], rng.uniform(0.5, 5, 200)
    right = rng.logistic(size=200) < columns[:, 0] - columns[:, 4] + 1
    theirs = LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(columns, right)
    [(weights, bias)] = fit_logistic(columns, right)
    close(np.r_[weights[:, 0], bias], np.r_[theirs.coef_[0], theirs.intercept_], 1e-3)
    theirs.set_params(fit_intercept=False).fit(columns, right, importance)
    ours = Logistic(columns.astype("f"), right, np.zeros(1), np.ones(6))
    close(probability.sigmoid(ours.scores(ours.fit(importance))), theirs.predict_proba(columns)[:, 1], 0.005)


@quick
@given(dice, st.integers(2, 80), st.sampled_from([0, 0.5, 1]), st.floats(0.2, 0.9))
def test_average_linkage(rng, count, noise, alike):
    vectors = clusters(rng, count, 6, noise)
    theirs = AgglomerativeClustering(None, metric="cosine", linkage="average", distance_threshold=1 - alike)
    labels = theirs.fit_predict(vectors)
    expected = sorted(np.flatnonzero(labels == label).tolist() for label in set(labels))
    assert clustering.average_linkage(vectors, alike) == expected


def test_cells_are_as_tight_as_scikit_learns():
    vectors = clusters(np.random.default_rng(0), 4000, 100, 0.5)

    def scatter(cells):
        return sum(vectors[cells == cell].var(axis=0).sum() * np.mean(cells == cell) for cell in set(cells))

    theirs = MiniBatchKMeans(25, random_state=0).fit_predict(vectors)
    assert scatter(clustering.k_means(vectors, 25)) < 1.03 * scatter(theirs)
    assert set(clustering.k_means(vectors[[0] * 50], 5)) == {0}
    expected = pairwise_distances_argmin(vectors[:600], vectors[600:])
    close(clustering.nearest(vectors[:600], vectors[600:])[0], expected)


@quick
@given(dice, st.integers(1, 50), st.floats(0, 1))
def test_probabilities(rng, trials, share):
    hits, scores = round(share * trials), rng.integers(-9, 9, 40) ** 3.0
    assert probability.sigmoid(scores) == pytest.approx(special.expit(scores), rel=1e-9, abs=1e-300)
    close(probability.log_softmax(scores.reshape(8, 5)), special.log_softmax(scores.reshape(8, 5), axis=1))
    close(probability.auc(scores, np.arange(40) < 13), roc_auc_score(np.arange(40) < 13, scores))
    close(probability.chance_below(0.8, hits, trials), special.betainc(hits + 1, trials - hits + 1, 0.8))
    expected = stats.binomtest(hits, trials).proportion_ci(method="wilson")
    close(probability.wilson_interval(hits / trials, trials), tuple(expected), 1e-4)
