"""Folders as sentence-transformers saves them, around the default encoder's network or a tiny random one."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from huggingface_hub import try_to_load_from_cache
from safetensors.numpy import save_file
from tokenizers import Tokenizer

from handraise import Team, extras
from handraise.errors import UnavailableError
from handraise.models.encoder import DEFAULT_ENCODER, Encoder

TEXTS = ["My card has not arrived", "How do bees make honey in the winter, and why?"]


@pytest.fixture(scope="module")
def default():
    Encoder().encode(TEXTS)
    return Path(try_to_load_from_cache(DEFAULT_ENCODER, "tokenizer.json")).parent


@pytest.fixture(scope="module")
def tokens_of(default):
    """The network's vector for each token of a text."""
    tokenizer = Tokenizer.from_file(str(default / "tokenizer.json"))
    tokenizer.no_padding()
    session = onnxruntime.InferenceSession(default / "onnx/model.onnx")

    def run(text):
        ids = np.array([tokenizer.encode(text).ids])
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
        return session.run(None, inputs)[0][0]

    return run


@pytest.fixture
def save(default, tmp_path):
    def write(name, value):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(value))

    def saved(pooling=None, dense=None, last="Normalize", length=128, **prompts):
        modules = {"": "Transformer", "1": "Pooling"} | ({"2": "Dense"} if dense else {}) | {"3": last}
        listed = [
            {"path": path, "type": f"sentence_transformers.models.{kind}"} for path, kind in modules.items()
        ]
        write("modules.json", listed)
        write("1/config.json", pooling or {"pooling_mode_mean_tokens": True})
        write("sentence_bert_config.json", {"max_seq_length": length})
        write("config_sentence_transformers.json", prompts)
        if dense:
            write("2/config.json", {"activation_function": "torch.nn.modules.activation.Tanh"})
            save_file(dense, folder / "2/model.safetensors")
        return str(folder)

    folder = tmp_path / "encoder"
    (folder / "onnx").mkdir(parents=True)
    for name in ("tokenizer.json", "onnx/model.onnx"):
        (folder / name).symlink_to(default / name)
    return saved


def layer(width, bias=0.1):
    weight = np.random.default_rng(0).standard_normal((width, 384), np.float32) / 20
    return {"linear.weight": weight, "linear.bias": np.full(width, bias, np.float32)}


def points_along(vectors, expected):
    return np.allclose(vectors, expected / np.linalg.norm(expected, axis=1, keepdims=True), atol=1e-4)


@pytest.mark.parametrize(
    ("pooling", "pool"),
    [
        (
            {"pooling_mode_cls_token": True, "pooling_mode_max_tokens": True},
            lambda t: np.r_[t[0], t.max(axis=0)],
        ),
        ({"pooling_mode": "lasttoken"}, lambda t: t[-1]),
    ],
)
def test_tokens_are_pooled_as_the_files_say(save, tokens_of, pooling, pool):
    assert points_along(Encoder(save(pooling)).uncentred(TEXTS), [pool(tokens_of(text)) for text in TEXTS])


def test_a_prompt_is_read_but_not_pooled_and_a_dense_layer_follows(save, tokens_of):
    dense, pooling = layer(32), {"pooling_mode": "mean", "include_prompt": False}
    folder = save(pooling, dense, prompts={"topic": "topic: "}, default_prompt_name="topic")
    pooled = np.array([tokens_of(f"topic: {text}")[3:].mean(axis=0) for text in TEXTS])
    expected = np.tanh(pooled @ dense["linear.weight"].T + dense["linear.bias"])
    assert points_along(Encoder(folder).uncentred(TEXTS), expected)


def test_each_window_of_a_long_text_has_the_prompt_that_the_user_gave(save, tokens_of):
    windows = np.vstack([tokens_of("query: one two three four"), tokens_of("query: five six")])
    vectors = Encoder(f"{save(length=8)}#query: ").uncentred(["one two three four five six"])
    assert points_along(vectors, [windows.mean(axis=0)])


def test_a_model_that_finds_all_texts_alike_is_brought_to_the_usual_scale(save):
    encoder, texts = Encoder(save(dense=layer(128, bias=0.7))), [*TEXTS, "Still waiting for my card"]
    assert np.dot(*encoder.uncentred(TEXTS)) > 0.7
    card, bees, paraphrase = encoder.encode(texts)
    assert card @ paraphrase > 0.5 > 0.25 > card @ bees


def test_a_home_keeps_no_vector_of_a_folder_whose_model_has_changed(save):
    options = {"labels": ["cards", "nature"], "expert": "none", "encoder": save(dense=layer(64))}
    rows = [{"question": TEXTS[0], "expert": "cards"}, {"question": TEXTS[1], "expert": "nature"}]
    with Team("none", **options) as team:
        team.train(rows)
    save(dense=layer(96))
    with Team("none", **options) as team:
        assert team.ask("Where is my new card?").answer == "cards"


def test_an_unknown_module_is_refused_rather_than_skipped(save):
    with pytest.raises(UnavailableError, match="its modules are Transformer, Pooling, LSTM"):
        Encoder(save(last="LSTM")).encode(TEXTS)


def test_a_model_without_onnx_names_the_extra_that_runs_it(save, monkeypatch):
    Path(folder := save(), "onnx/model.onnx").unlink()
    monkeypatch.setitem(extras.MODULES, "local", ("a_module_that_is_not_installed",))
    with pytest.raises(UnavailableError, match=r"no onnx/model\.onnx, so it needs the local extra\. Run: "):
        Encoder(folder).encode(TEXTS)


def test_safetensors_run_in_pytorch(save):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    Path(folder := save({"pooling_mode": "max"}), "onnx/model.onnx").unlink()
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    model = transformers.BertModel(transformers.BertConfig(**sizes)).eval()
    model.save_pretrained(folder)
    tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
    tokenizer.no_padding()
    states = [model(torch.tensor([tokenizer.encode(text).ids]))[0][0].detach().numpy() for text in TEXTS]
    assert points_along(Encoder(folder).uncentred(TEXTS), [each.max(axis=0) for each in states])
