"""The fast step against the formulas, computed the slow way."""

import pytest

pytest.importorskip("peft")

import torch
from accelerate import Accelerator
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny_model import write_tiny_model

from handraise.learning.weights import Demonstration, Recipe, passes
from handraise.learning.weights.adapter import trainable
from handraise.learning.weights.examples import Example, batches, encode
from handraise.learning.weights.losses import barrier, inner_loss
from handraise.learning.weights.passes import Passes
from handraise.learning.weights.trainer import Trainer
from handraise.models.local.generation import TokenTable
from handraise.models.local.loading import load
from handraise.policy.rewards import KL_WEIGHT, TEMPERATURE

EXAMPLES = [
    Example((5, 6, 7, 8, 9, 10), (40, 41, 42), (1.0, 0.0, 0.7)),
    Example((5, 6, 7, 11, 12), (40, 41), (0.0, 0.7)),
    Example((5, 6, 13, 20, 21), (20, 21, 2)),
]


def adapted(folder, **config):
    """A model whose adapter already makes a difference."""
    base, tokenizer = load(write_tiny_model(folder, **config), "cpu", torch.float32)
    model, dice = trainable(base, None, seed=0), torch.Generator().manual_seed(0)
    for name, parameter in model.named_parameters():
        if "lora_B" in name:
            parameter.data.normal_(0, 0.05, generator=dice)
    return model, tokenizer


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return adapted(tmp_path_factory.mktemp("model"))


def alone(model, example):
    return model(torch.tensor([example.tokens])).logits[0]


def assert_logits_as_if_alone(model, examples):
    with torch.no_grad():
        found = {i: each for part in Passes(model).logits(examples) for i, each in part.items()}
        for i, example in examples.items():
            assert torch.allclose(found[i], alone(model, example)[-example.scored :], atol=1e-4)


@settings(max_examples=25)
@given(st.lists(st.lists(st.integers(5, 7), min_size=2, max_size=80), min_size=1, max_size=8))
def test_examples_in_one_pass_do_not_see_each_other(tiny, rows):
    assert_logits_as_if_alone(tiny[0], {i: Example(tuple(row), (row[-1], 2)) for i, row in enumerate(rows)})


def test_a_sliding_window_is_respected(tmp_path):
    model, _ = adapted(tmp_path, model_type="mistral", sliding_window=2)
    assert_logits_as_if_alone(model, dict(enumerate(EXAMPLES)))


def test_a_demonstration_is_scored_on_the_reply_and_the_end_of_turn_only(tiny):
    model, tokenizer = tiny
    messages = ({"role": "user", "content": "Lost my card"},)
    example = encode(Demonstration(messages, "card <|im_end|> lost"), TokenTable(model, tokenizer))
    assert tokenizer.decode(example.targets) == "card <|im_end|> lost<|im_end|>"
    assert example.targets.count(tokenizer.eos_token_id) == 1
    prompt = tokenizer.apply_chat_template(list(messages), add_generation_prompt=True, tokenize=False)
    assert tokenizer.decode(example.tokens[: 1 - example.scored]) == prompt


@pytest.mark.parametrize("activation_bytes", [2**30, 0], ids=["kept", "recomputed"])
def test_a_step_follows_the_gradient_of_the_joint_loss(tiny, monkeypatch, activation_bytes):
    monkeypatch.setattr(passes, "CPU_ACTIVATION_BYTES", activation_bytes)
    model, _ = tiny
    with torch.no_grad(), model.disable_adapter():
        references = [alone(model, each)[-1, each.targets].softmax(-1) for each in EXAMPLES[:2]]
    loss = -0.5 * alone(model, EXAMPLES[2])[-3:].log_softmax(-1)[range(3), EXAMPLES[2].targets].mean()
    for example, reference in zip(EXAMPLES, references, strict=False):
        policy, rewards = (
            alone(model, example)[-1, example.targets].softmax(-1),
            torch.tensor(example.rewards),
        )
        loss -= (policy.detach() * (rewards - rewards.mean()) * policy.log()).sum()  # as if sampled from π
        loss += 0.02 * (policy * (policy / reference).log()).sum() + 0.001 * (policy * policy.log()).sum()
    parameters = [each for each in model.parameters() if each.requires_grad]
    expected = torch.cat([each.flatten() for each in torch.autograd.grad(loss, parameters)])

    calls, trainer = [], Trainer(model, EXAMPLES, Recipe(sft_weight=0.5, exploration=0), Accelerator())
    with model.get_base_model().model.layers[0].mlp.register_forward_pre_hook(lambda *_: calls.append(1)):
        trainer.step(0)
    found = torch.cat([each.grad.flatten() for each in parameters])
    assert torch.allclose(found / found.norm(), expected / expected.norm(), atol=1e-5)
    assert len(calls) == (2 if activation_bytes else 3)  # one for the reference, one for all examples


@given(st.lists(st.tuples(st.floats(0, 0.2), st.floats(-2, 2)), min_size=2, max_size=6))
def test_the_inner_loss_is_least_at_its_closed_form_optimum(actions):
    rewards, reference = torch.tensor(actions, dtype=torch.float64).T
    logits = ((rewards + KL_WEIGHT * reference) / TEMPERATURE).requires_grad_()
    assert torch.autograd.grad(inner_loss(logits, reference, rewards), logits)[0].abs().max() < 1e-9


def test_the_barrier_pulls_where_the_inner_loss_has_saturated():
    logits = torch.tensor([20.0, 0.0], requires_grad=True)
    assert torch.autograd.grad(inner_loss(logits, torch.zeros(2), torch.eye(2)[1]), logits)[0].norm() < 1e-6
    assert torch.autograd.grad(barrier(logits), logits)[0][1] == pytest.approx(-0.5)


@given(st.integers(0, 20), st.integers(1, 20), st.integers(1, 6))
def test_an_epoch_holds_each_example_once_and_spreads_both_kinds(groups, demonstrations, size):
    examples = [EXAMPLES[0]] * groups + [EXAMPLES[2]] * demonstrations
    epoch = list(batches(examples, Recipe(epochs=1, batch_size=size)))
    assert sorted(i for batch in epoch for i in batch) == list(range(len(examples)))
    for is_group in (True, False):
        counts = [sum((i < groups) == is_group for i in batch) for batch in epoch]
        assert max(counts) <= min(size, min(counts) + 1)
