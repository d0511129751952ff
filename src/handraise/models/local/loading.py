"""Loading a chat model onto a device, in the dtype that is fast there."""

import ctypes
import re
import sys
from pathlib import Path
from typing import cast

import torch
import transformers
from transformers import (
    MODEL_FOR_CAUSAL_LM_MAPPING,
    MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING,
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    AutoTokenizer,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)

from handraise.errors import UnavailableError
from handraise.models.lora import FILES


def best_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def fast_dtype(device: str) -> torch.dtype:
    """bfloat16 where the hardware computes in it. Emulated, it is several times slower than float32."""
    match torch.device(device).type:
        case "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        case "mps":
            native = torch.backends.mps.is_macos_or_newer(14, 0)
        case _:
            native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.bfloat16 if native else torch.float32


def load(
    source: str, device: str | None = None, dtype: torch.dtype | None = None
) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    """A fresh copy of a hub model or a folder. It reads only safetensors and runs none of their code."""
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    _return_freed_memory()
    try:
        if not (Path(source).is_dir() or re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", source)):
            raise FileNotFoundError("it is neither a folder nor a hub id")
        device = device or best_device()
        tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
        if not tokenizer.chat_template:
            raise ValueError("it has no chat template; use an instruction-tuned model")
        model = _model_class(source).from_pretrained(
            source,
            dtype=dtype or fast_dtype(device),
            device_map=device,
            use_safetensors=True,
            trust_remote_code=False,
        )
    except Exception as error:  # the hub, the file formats and the devices each raise their own
        raise UnavailableError(f"Cannot load local:{source}: {first_line(error)}") from error
    return model, tokenizer


def _return_freed_memory() -> None:
    """glibc keeps what an earlier model's thread has freed, so each training would add a gigabyte or more."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def _model_class(source: str) -> type[AutoModelForCausalLM | AutoModelForImageTextToText]:
    """Some chat models, such as Mistral 3, are known to Transformers only with their image encoder."""
    config = AutoConfig.from_pretrained(source, trust_remote_code=False)
    sees = type(config) in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING and not config.is_encoder_decoder
    if sees and type(config) not in MODEL_FOR_CAUSAL_LM_MAPPING:
        return AutoModelForImageTextToText
    return AutoModelForCausalLM


def with_adapter(model: PreTrainedModel, folder: Path) -> PreTrainedModel:
    """Apply a PEFT LoRA folder to the model, for inference and for good."""
    from peft import PeftModel

    try:
        # PEFT would look for a missing file on the hub, or unpickle another.
        for name in FILES:
            if not (folder / name).is_file():
                raise FileNotFoundError(f"it has no {name}")
        adapted = PeftModel.from_pretrained(model, folder)
    except Exception as error:
        raise UnavailableError(f"Cannot load the adapter {folder}: {first_line(error)}") from error
    # Merging is faster, but in 16 bits it would round small updates away.
    bare = adapted.merge_and_unload() if model.dtype == torch.float32 else adapted.get_base_model()
    return cast(PreTrainedModel, bare)


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
