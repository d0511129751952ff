"""The student on made-up clusters, where the truth and the geometry are known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from handraise.errors import InputError
from handraise.learning.memory import pool as pool_module
from handraise.learning.memory import ridge
from handraise.learning.memory.features import unit
from handraise.learning.memory.student import MOST_LABELS, Pool, Student, label_text


def clusters(size, labels, spread=0.8):
    """Texts that say nothing, embeddings around one centre per label, and the labels in turn."""
    rng = np.random.default_rng(0)
    truth = np.arange(size) % labels
    centres = unit(rng.standard_normal((labels, 48), np.float32))
    embeddings = unit(centres[truth] + spread * unit(rng.standard_normal((size, 48), np.float32)))
    texts = [rng.bytes(6).hex() for _ in truth]
    return texts, embeddings, [f"L{label}" for label in truth]


def accuracy(guesses, truth):
    return np.mean([guess.label == label for guess, label in zip(guesses, truth, strict=True)])


def test_label_names_become_words():
    assert label_text("cardNot_working") == "card Not working"
    assert label_text("επιστροφή-χρημάτων") == "επιστροφή χρημάτων"


def test_a_student_that_knows_no_label_has_no_confidence_but_can_order():
    texts, embeddings, truth = clusters(400, 8)
    student = Student([], embeddings[:0], [], {}, Pool(texts, embeddings))
    assert {(guess.label, guess.confidence) for guess in student.guess_pool(range(400))} == {("", 0)}
    assert len({truth[index] for index in student.most_instructive(range(400), 8)}) == 8


@pytest.mark.parametrize("labels", [2, 500])
def test_learns_few_labels_or_many(labels):
    texts, embeddings, truth = clusters(1_300, labels)
    student = Student(texts[:1_000], embeddings[:1_000], truth[:1_000], {})
    assert accuracy(student.guess(texts[1_000:], embeddings[1_000:]), truth[1_000:]) > 0.97


def test_unlabelled_neighbours_help():
    texts, embeddings, truth = clusters(1_000, 10, spread=1.5)
    alone, pooled = (
        accuracy(Student(texts[:10], embeddings[:10], truth[:10], {}, pool).guess(texts, embeddings), truth)
        for pool in (None, Pool(texts, embeddings))
    )
    assert pooled > alone + 0.1


def test_texts_outside_the_pool_are_learned_from_and_guessed():
    texts, embeddings, truth = clusters(700, 10)
    student = Student(texts[:30], embeddings[:30], truth[:30], {}, Pool(texts[100:], embeddings[100:]))
    assert accuracy(student.guess_pool(range(600)), truth[100:]) > 0.97
    assert accuracy(student.guess(texts[30:100], embeddings[30:100]), truth[30:100]) > 0.97


def test_the_search_in_a_large_pool_finds_nearly_the_same_neighbours(monkeypatch):
    texts, embeddings, _ = clusters(3_000, 30, spread=0.5)
    exact = Pool(texts, embeddings).place(texts, embeddings)
    monkeypatch.setattr(pool_module, "EXACT_SEARCH", 800)
    assert (exact * Pool(texts, embeddings).place(texts, embeddings)).sum(axis=1).mean() > 0.995


def test_merging_many_answers_keeps_a_rare_label(monkeypatch):
    monkeypatch.setattr(ridge, "MOST_EXAMPLES", 50)
    texts, embeddings, truth = clusters(1_200, 6)
    asked = [index for index in range(1_000) if truth[index] != "L0" or index < 18]
    student = Student([texts[i] for i in asked], embeddings[asked], [truth[i] for i in asked], {})
    assert accuracy(student.guess(texts[1_000:], embeddings[1_000:]), truth[1_000:]) > 0.95


def test_a_new_label_is_doubted_and_then_learned():
    texts, embeddings, truth = clusters(200, 5)
    listed = {label: embeddings[index] for index, label in enumerate(truth[:4])}
    old = [index for index in range(100) if truth[index] != "L4"]
    before = Student([texts[i] for i in old], embeddings[old], [truth[i] for i in old], listed)
    confidence = np.array([guess.confidence for guess in before.guess(texts[100:], embeddings[100:])])
    is_new = np.array(truth[100:]) == "L4"
    assert confidence[is_new].mean() < 0.3 and confidence[~is_new].mean() > 0.9
    after = Student(texts[:100], embeddings[:100], truth[:100], listed)
    assert accuracy(after.guess(texts[100:], embeddings[100:]), truth[100:]) == 1


def test_a_wave_holds_no_near_duplicates():
    texts, embeddings, _ = clusters(40, 4)
    copies = [f"{text}{ending}" for ending in ("", "", " !") for text in texts]
    student = Student(texts[:1], embeddings[:1], ["L0"], {}, Pool(copies, np.tile(embeddings, (3, 1))))
    assert len({index % 40 for index in student.most_instructive(range(120), 15)}) == 15


def test_too_many_labels_are_refused():
    texts, embeddings, _ = clusters(MOST_LABELS + 1, 2)
    with pytest.raises(InputError, match="5,001 labels"):
        Student(texts, embeddings, texts, {})


@given(
    cases=st.lists(st.tuples(st.text(st.characters(), max_size=5), st.sampled_from("abc")), max_size=12),
    answered=st.integers(0, 12),
    listed=st.sets(st.sampled_from("abz")),
    count=st.integers(0, 14),
)
def test_any_small_task_gives_sound_guesses_and_waves(cases, answered, listed, count):
    texts, answers = [text for text, _ in cases], [answer for _, answer in cases[:answered]]
    embeddings = clusters(12, 3)[1]
    names = dict(zip(sorted(listed), embeddings, strict=False))
    pool = Pool(texts, embeddings[: len(texts)])
    student = Student(texts[:answered], embeddings[: len(answers)], answers, names, pool)
    for guess in student.guess_pool(range(len(texts))):
        assert guess.label in ({*listed, *answers} or {""}) and 0 <= guess.confidence <= 1
        assert 0 <= guess.margin < 5
    offered = range(1, len(texts))
    wave = student.most_instructive(offered, count)
    assert len(wave) == len(set(wave) & set(offered)) == min(count, len(offered))


def test_words_that_go_with_a_label_are_learned_from_unanswered_texts():
    texts, embeddings, truth = clusters(240, 6)  # too few for neighbours to be blended
    words = {label: " ".join(f"{label}{letter}" for letter in "stuvwxyz") for label in truth}
    texts[6:] = [f"{text} {words[label]}" for text, label in zip(texts[6:], truth[6:], strict=True)]
    student = Student(texts[:6], embeddings[:6], truth[:6], {}, Pool(texts, embeddings))
    between = unit(np.linalg.pinv(embeddings[:6]).sum(axis=1)[None]).repeat(6, axis=0)  # as near each answer
    assert [guess.label for guess in student.guess([*words.values()], between)] == [*words]


def test_a_catch_all_label_takes_the_texts_that_are_like_no_other():
    texts, embeddings, truth = clusters(500, 20, spread=0.6)
    strays = np.arange(500) % 20 >= 10
    embeddings[strays] = unit(np.random.default_rng(1).standard_normal((250, 48), np.float32))
    truth = np.where(strays, "other", truth)
    asked = [index for index in range(100) if index < 40 or not strays[index]]
    pool = Pool(texts, embeddings)
    student = Student([texts[i] for i in asked], embeddings[asked], truth[asked].tolist(), {}, pool)
    assert accuracy(student.guess_pool(range(100, 500)), truth[100:]) > 0.98
