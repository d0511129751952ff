"""Local models that reason before they reply."""

import asyncio
from contextlib import asynccontextmanager

import pytest

torch = pytest.importorskip("torch")

from tiny_model import ask, request, write_tiny_model  # noqa: E402

from handraise.errors import QuestionError  # noqa: E402
from handraise.learning.weights import Demonstration, Group  # noqa: E402
from handraise.learning.weights.examples import encode  # noqa: E402
from handraise.models.budget import Reservation  # noqa: E402
from handraise.models.local import LocalModel, packed  # noqa: E402
from handraise.models.local.generation import Generation, TokenTable  # noqa: E402
from handraise.models.local.loading import load  # noqa: E402

MARKERS = ["<think>", "</think>", "<|channel|>", "<|message|>", "<|end|>", "<|start|>", "[THINK]", "[/THINK]"]
LONG = "Hm, let me see. " * 20
HARMONY = f"<|channel|>analysis<|message|>{LONG}<|end|><|start|>assistant<|channel|>final<|message|>"
THOUGHTS = [
    ("<think>\n", f"{LONG}\n</think>\n\n"),
    ("<thought>\n", f"{LONG}\n</thought>\n"),
    ("", f"<think>{LONG}</think>\n\n"),
    ("", f"[THINK]{LONG}[/THINK]"),
    ("", HARMONY),
]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return write_tiny_model(tmp_path_factory.mktemp("tiny"), vocab_size=49200)


@pytest.fixture(scope="module")
def tables(source):
    """By the text with which the chat template opens a reply."""
    tables = {}
    for opening in dict(THOUGHTS):
        model, tokenizer = load(source, "cpu")
        tokenizer.add_tokens(MARKERS, special_tokens=True)
        tokenizer.chat_template += "{% if add_generation_prompt %}" + opening + "{% endif %}"
        tables[opening] = TokenTable(model, tokenizer)
    return tables


def follow(table, wanted, **settings):
    """The reply of a model that wants to say this, and after it to end its turn."""
    generation = Generation(request("Think", **settings), table)
    tokens = iter(table.tokenizer.encode(wanted))
    while not generation.reply:
        token = next(tokens, table.tokenizer.eos_token_id)
        generation.choose(torch.zeros(len(table.tokenizer)).index_fill(0, torch.tensor(token), 40))
        assert len(generation.tokens) <= generation.max_length
    return generation.reply


@pytest.mark.parametrize(("opening", "thought"), [*THOUGHTS, ("", f"<thinking>{LONG}</thinking>\n")])
def test_the_limit_is_for_the_reply_and_the_thought_is_neither_text_nor_logprobs(tables, opening, thought):
    reply = follow(tables[opening], thought + "yes sir", max_tokens=4)
    assert (reply.text, len(reply.logprobs), reply.cut_off) == ("yes sir", 2, False)
    assert reply.completion_tokens > 100
    reply = follow(tables[opening], thought + "one two three four five six", max_tokens=4)
    assert (reply.text, reply.cut_off) == ("one two three four", True)


@pytest.mark.parametrize(("opening", "thought"), THOUGHTS)
def test_labels_and_schemas_hold_for_the_reply_and_not_for_the_thought(tables, opening, thought):
    reply = follow(tables[opening], thought + "no", allowed=("yes", "no"))
    assert (reply.text, len(reply.logprobs)) == ("no", 1) and reply.completion_tokens > 100
    assert reply.probabilities == pytest.approx({"yes": 0, "no": 1})
    reply = follow(tables[opening], thought + "No", schema={"enum": ["yes"]})
    assert (reply.text, len(reply.logprobs), reply.cut_off) == ('"yes"', 3, False)


@pytest.mark.parametrize("settings", [{}, {"allowed": ("yes", "no")}])
@pytest.mark.parametrize(("opening", "thought"), THOUGHTS)
def test_a_thought_that_outruns_its_room_gives_no_answer(tables, opening, thought, settings):
    reply = follow(tables[opening], thought + "yes", reasoning_tokens=20, **settings)
    assert (reply.text, reply.logprobs, reply.probabilities, reply.cut_off) == ("", (), None, True)


def test_scores_and_training_close_the_thought_that_the_template_opens(tables):
    table, asked = tables["<think>\n"], request("Pick", allowed=("A", "B"), score=True)
    scored = Generation(asked, table).tokens
    assert table.text(scored).endswith("assistant\n<think>\n</think>\n\n")
    assert encode(Group(asked.messages, asked.allowed, (0, 1)), table).tokens == tuple(scored)
    taught = encode(Demonstration(asked.messages, "Lost card"), table).targets
    assert follow(table, table.text(list(taught))).text == "Lost card"


@pytest.fixture(scope="module")
def thinker(source, tmp_path_factory):
    """A model that opens a thought by itself, and never ends it."""
    model, tokenizer = load(source, "cpu", torch.float32)
    tokenizer.add_tokens(["<think>"])
    prompt = tokenizer.apply_chat_template(list(request("Think").messages), add_generation_prompt=True)
    with torch.no_grad():
        state = model.model(torch.tensor([prompt["input_ids"]])).last_hidden_state[0, -1]
        model.lm_head.weight[tokenizer.convert_tokens_to_ids("<think>")] = state / 2
    model.save_pretrained(folder := tmp_path_factory.mktemp("thinker"))
    tokenizer.save_pretrained(folder)
    return str(folder)


def test_a_thought_outgrows_its_place_in_the_batch_and_disturbs_no_other(thinker, monkeypatch):
    monkeypatch.setattr(packed, "MAX_TOKENS", 1024)
    model = LocalModel(thinker, dtype="float32")
    others = [request(f"Other {n}", allowed=("a b c", "a c b", "b")) for n in range(2)]
    others.append(request("Tell me more", max_tokens=200, reasoning_tokens=0))
    alone = ask(model, *others)
    thought, *beside = ask(model, request("Think", max_tokens=2, reasoning_tokens=250), *others)
    assert (thought.text, thought.completion_tokens, thought.cut_off) == ("", 252, True)
    assert [reply.text for reply in beside] == [reply.text for reply in alone]


def test_a_thought_keeps_under_the_daily_cap(thinker):
    reservation = Reservation(10, refusal=QuestionError("used up"))

    @asynccontextmanager
    async def reserve(need):
        assert need().least < reservation.completion < need().most
        yield reservation

    with pytest.raises(QuestionError, match="used up"):
        asyncio.run(LocalModel(thinker).reply_within(request("Think", max_tokens=2), reserve))
    assert reservation.used[1] == 10
