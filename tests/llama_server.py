"""A real llama.cpp server on loopback, serving a GGUF file written from SmolLM2's published weights."""

import http.client
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def find_program():
    return shutil.which(os.environ.get("LLAMA_SERVER") or "llama-server")


def write_gguf(path, source=MODEL):
    """In 16-bit floats. `source` is any size of SmolLM2."""
    import gguf
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from safetensors import deserialize

    def read(name):
        cached = try_to_load_from_cache(source, name)
        return Path(cached if isinstance(cached, str) else hf_hub_download(source, name)).read_bytes()

    config, tokenizer = json.loads(read("config.json")), json.loads(read("tokenizer.json"))
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(float(config["rope_theta"]))

    tokens = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens]
    )
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(json.loads(read("tokenizer_config.json"))["chat_template"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in deserialize(read("model.safetensors")):
        assert tensor["dtype"] == "BF16"  # the upper half of a float32
        weights = (np.frombuffer(tensor["data"], "<u2").astype("<u4") << 16).view("<f4")
        weights = weights.reshape(tensor["shape"])
        if count := heads.get(name.split(".")[-2]):
            # Transformers rotates the two halves of a head together, and llama.cpp its neighbouring rows.
            weights = weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        stored = weights.astype(np.float16) if weights.ndim == 2 else weights
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def quantize(model, path):
    """Write the Q8_0 form of a GGUF file, with the program that lies beside the server."""
    program = Path(find_program()).with_name("llama-quantize")
    subprocess.run([program, model, path, "Q8_0"], check=True, capture_output=True)


@contextmanager
def serve_gguf(model, *options):
    """Yields the server's address."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    command = [find_program(), "--model", model, "--host", "127.0.0.1", "--port", port, *options]
    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen(list(map(str, command)), stdout=log, stderr=log) as process,
    ):
        try:
            while not _is_ready(port):
                if process.poll() is not None:
                    raise RuntimeError(f"llama-server ended early:\n{Path(log.name).read_text()[-2000:]}")
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


@contextmanager
def llama_server(folder, *, key, context=512, slots=4):
    """Yields the base URL. `context` is the tokens of each slot."""
    model = Path(folder) / "model.gguf"
    write_gguf(model)
    options = ["--api-key", key, "--ctx-size", context * slots, "--parallel", slots, "--threads", 1]
    try:
        with serve_gguf(model, *options) as address:
            yield f"{address}/v1"
    finally:
        model.unlink()


def _is_ready(port):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=5)
    try:
        with suppress(OSError):
            connection.request("GET", "/health")
            return connection.getresponse().status == 200
        return False
    finally:
        connection.close()
