import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from handraise.errors import UnavailableError
from handraise.models.encoder import DEFAULT_ENCODER, Encoder

TEXTS = ["My card has not arrived", "Still waiting for the card you sent", "How do bees make honey?"]


@pytest.fixture(scope="module")
def encoder():
    loaded = Encoder()
    loaded.encode(TEXTS)
    return loaded


def test_paraphrases_are_closer_than_unrelated_texts(encoder):
    card, paraphrase, bees = encoder.encode(TEXTS)
    assert card @ paraphrase > 0.5 > 0.2 > card @ bees


@given(texts=st.lists(st.text(st.characters(), max_size=60), max_size=4))
def test_any_text_gets_a_unit_vector_whatever_its_batch(encoder, texts):
    vectors = encoder.encode(texts)
    assert vectors.shape == (len(texts), 384) and vectors.dtype == np.float32
    for text, vector in zip(texts, vectors, strict=True):
        assert vector @ encoder.encode([text])[0] == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("repeats", [40, 100_000])
def test_the_end_of_a_long_text_counts(encoder, repeats):
    preamble = "Thank you for contacting our office today. " * repeats
    long, bees = encoder.encode([preamble + TEXTS[2] * 40, TEXTS[2]])
    assert long @ bees > encoder.encode([preamble])[0] @ bees + 0.15


def test_threads_share_one_encoder(encoder):
    fresh = Encoder()
    with ThreadPoolExecutor(3) as threads:
        vectors = np.vstack(list(threads.map(lambda text: fresh.encode([text]), TEXTS)))
    assert np.allclose(vectors, encoder.encode(TEXTS), atol=1e-5)


def test_a_cached_model_and_a_folder_load_without_the_hub(encoder, monkeypatch):
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", None)
    folder = Path(huggingface_hub.try_to_load_from_cache(DEFAULT_ENCODER, "tokenizer.json")).parent
    for source in DEFAULT_ENCODER, str(folder):
        assert np.allclose(Encoder(source).encode(TEXTS), encoder.encode(TEXTS), atol=1e-5)


def test_a_folder_without_a_model_names_the_missing_file(tmp_path):
    lazy = Encoder(str(tmp_path))
    with pytest.raises(UnavailableError, match=r"^Cannot load the encoder .*tokenizer\.json'$"):
        lazy.encode(TEXTS)


def test_the_runtime_keeps_no_telemetry(encoder, tmp_path):
    encoder.encode(["downloaded"])
    env = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    env |= {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    env |= {"HF_HUB_CACHE": huggingface_hub.constants.HF_HUB_CACHE, "HF_HUB_OFFLINE": "1"}
    script = "from handraise.models.encoder import Encoder; Encoder().encode(['hello'])"
    subprocess.run([sys.executable, "-c", script], env=env, check=True)
    assert not list(tmp_path.rglob("*onnxruntime*"))


def test_a_failed_download_is_one_line_and_torch_stays_unloaded(tmp_path):
    script = """
import sys
from handraise.errors import UnavailableError
from handraise.models.encoder import Encoder
try:
    Encoder().encode(["hello"])
except UnavailableError as error:
    print(error)
assert "torch" not in sys.modules
"""
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    run = subprocess.run(
        [sys.executable, "-c", script], env=offline, capture_output=True, text=True, check=True
    )
    [line] = run.stdout.splitlines()
    assert line.startswith(f"Cannot load the encoder {DEFAULT_ENCODER}: ")
