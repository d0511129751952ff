"""Replies that give their answer under a name of their own."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handraise.kinds.label import Label
from handraise.kinds.registry import builtin_kinds
from handraise.questions.types import Question

LABELS = ["close_account", "refund", "other", "billing"]
KINDS = builtin_kinds(LABELS)
QUESTION = Question("Which? Priority: other", choices=("Paris", "New York", "Rome"))


@pytest.mark.parametrize(
    ("kind", "reply", "answer"),
    [
        ("label", "Intent: close_account", "close_account"),
        ("label", "**Predicted intent:** Close account.", "close_account"),
        ("label", "意图：refund", "refund"),
        ("label", "Kategorie: „refund“", "refund"),
        ("choice", "Réponse : « C »", "C"),
        ("label", "Intent: refund\nConfidence: 0.9", "refund"),
        ("label", '{"intent": "close_account"}', "close_account"),
        ("label", '```json\n{"queue_name":"billing","confidence":0.9}\n```', "billing"),
        ("choice", "Antwort: C", "C"),
        ("choice", "Réponse : (b)", "B"),
        ("choice", "Ответ: Rome", "C"),
        ("choice", "Respuesta correcta: C) Rome", "C"),
        ("choice", "Die Stadt liegt am Tiber.\n\n**Antwort: C**", "C"),
        ("choice", "Antwort: C\nBegründung: Die Stadt liegt am Tiber.", "C"),
        ("choice", '{"wahl": "C"}', "C"),
        ("tags", "Tags: refund, billing", '["refund", "billing"]'),
        ("tags", '{"tags": "refund"}', '["refund"]'),
        ("number", "Antwort: 42", "42"),
    ],
)
def test_a_named_value_is_an_answer(kind, reply, answer):
    assert KINDS[kind].extract(reply, QUESTION) == KINDS[kind].extract_trusted(reply, QUESTION) == answer
    assert KINDS[kind].extract(reply, QUESTION, cut_off=True) is None


@pytest.mark.parametrize(
    ("kind", "reply"),
    [
        *(("label", reply) for reply in ("Not: refund", '{"ruled_out": "refund"}', "billing: refund")),
        *(
            ("label", reply)
            for reply in ("Intent: refund?", "Intent: refund or billing", "Intent: late refund")
        ),
        ("label", "Intent: lost_card\nAlternative: refund"),
        ("label", '{"intent":"lost_card","second":"refund"}'),
        ("label", '{"intent":["refund","billing"]}'),
        ("label", '{"refund": false}'),
        ("label", "Priority: other"),
        *(("choice", reply) for reply in ("Wrong: C", "Antwort: C oder B", "Antwort: H", "Antwort: C?")),
        *(("choice", reply) for reply in ("Antwort B: Rome", "Antwort: B) Rome", "Schritt 1: A", "Paris: C")),
        ("choice", "Richtig: A\nFalsch: C"),
        ("choice", "Paris ist es.\nFalsch: C"),
        ("choice", "Zuerst: C\nDas passt aber nicht."),
        ("choice", "Hinweis: C ist falsch"),
        ("choice", "Antwort: C\nKorrektur: Nach einigem Nachdenken doch eher B."),
        ("tags", "Tags: refund, lost_card"),
    ],
)
def test_a_structure_that_leaves_doubt_is_no_answer(kind, reply):
    assert KINDS[kind].extract(reply, QUESTION) is None


def test_where_labels_hold_colons_a_colon_names_no_field():
    kind = Label(["Billing: other", "other"])
    assert kind.extract("Hardware: other", QUESTION) is None
    assert kind.extract_trusted("Hardware: other", QUESTION) == "Hardware: other"
    assert kind.extract('{"queue":"other"}', QUESTION) == "other"


@given(st.text("qzxäж意", min_size=1, max_size=12), st.sampled_from(LABELS))
def test_any_name_will_do(name, label):
    for reply in (f"{name}: {label}", json.dumps({name: label})):
        assert KINDS["label"].extract(reply, QUESTION) == label
