"""The student with the real encoder. The short messages here are model-written."""

import csv

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from handraise.learning.memory.student import Pool, Student, label_text
from handraise.models.encoder import Encoder

ENCODER = Encoder()


def names_of(labels):
    return dict(zip(labels, ENCODER.encode([label_text(label) for label in labels]), strict=True))


def test_names_alone_give_a_start():
    student = Student([], ENCODER.encode([]), [], names_of(["lost_parcel", "refund", "password_reset"]))
    texts = ["My package never came", "I want my money back", "I cannot log in", "What is a quasar?"]
    guesses = student.guess(texts, ENCODER.encode(texts))
    assert [guess.label for guess in guesses[:3]] == ["lost_parcel", "refund", "password_reset"]
    assert guesses[3].confidence < min(0.5, *(guess.confidence for guess in guesses[:3]))


@pytest.mark.parametrize(
    "texts",
    [
        ["我要申请退款", "忘记密码了", "退款什么时候到账", "密码输错被锁定", "请给我退款", "怎么修改密码"],
        [
            "Θέλω επιστροφή χρημάτων",
            "Ξέχασα τον κωδικό μου",
            "Πότε θα γίνει η επιστροφή;",
            "Ο κωδικός δεν δουλεύει",
            "Ζητώ επιστροφή του ποσού",
            "Πώς αλλάζω κωδικό;",
        ],
    ],
)
def test_other_scripts_with_meaningless_label_names(texts):
    embeddings = ENCODER.encode(texts)
    student = Student(texts[:4], embeddings[:4], ["Q1", "Q2"] * 2, names_of(["Q1", "Q2"]))
    assert [guess.label for guess in student.guess(texts[4:], embeddings[4:])] == ["Q1", "Q2"]


def test_chosen_questions_teach_more_than_the_first_and_confidence_is_honest(public_data):
    with (public_data / "streams" / "banking77-test.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    texts, truth = [row["text"] for row in rows], np.array([row["category"] for row in rows])
    embeddings, names = ENCODER.encode(texts), names_of(sorted(set(truth)))
    pool = Pool(texts, embeddings)

    def taught(asked):
        student = Student([texts[i] for i in asked], embeddings[asked], truth[asked].tolist(), names, pool)
        return student, sorted(set(range(len(texts))) - set(asked))

    def outcomes(asked):
        student, rest = taught(asked)
        guesses = student.guess_pool(rest)
        return truth[rest] == [guess.label for guess in guesses], [guess.confidence for guess in guesses]

    asked = []
    while len(asked) < 600:
        student, rest = taught(asked)
        asked += student.most_instructive(rest, 50)
    right, confidence = outcomes(asked)
    assert right.mean() > 0.92 > outcomes(list(range(600)))[0].mean() + 0.05
    assert np.mean(confidence) == pytest.approx(right.mean(), abs=0.04)
    assert roc_auc_score(right, confidence) > 0.8
