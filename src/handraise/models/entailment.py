"""Whether one text follows from another, by a Transformers inference model. It needs the `local` extra."""

import threading
from functools import lru_cache

from handraise.errors import UnavailableError

DEFAULT_JUDGE = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
CACHED_VERDICTS = 4_096


class Entailment:
    """`source` is a hub id or a folder. It is loaded on first use. One model may serve many threads."""

    def __init__(self, source: str = DEFAULT_JUDGE) -> None:
        self.name = source
        self._lock = threading.Lock()
        self._model: _Classifier | None = None
        self.probability = lru_cache(CACHED_VERDICTS)(self._probability)

    def _probability(self, premise: str, claim: str) -> float:
        """That the claim follows from the premise. Zero if the model cannot read both in full."""
        with self._lock:  # one pass at a time, as each already uses every core
            if self._model is None:
                try:
                    self._model = _Classifier(self.name)
                except Exception as error:  # the hub, tokenizers and safetensors share no base class
                    cause = str(error).strip().partition("\n")[0] or type(error).__name__
                    raise UnavailableError(
                        f"Cannot load the entailment model {self.name}: {cause}"
                    ) from error
            return self._model.entailment(premise, claim)


SHARED = Entailment()
"""The default model, so that a process holds its weights once."""


class _Classifier:
    def __init__(self, source: str) -> None:
        import transformers

        from handraise.models.local.loading import fast_dtype
        from handraise.models.local.prepacked import prepack

        transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        self._model = transformers.AutoModelForSequenceClassification.from_pretrained(
            source, dtype=fast_dtype("cpu"), use_safetensors=True, trust_remote_code=False
        )
        prepack(self._model.requires_grad_(False))
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(
            source, split_special_tokens=True, trust_remote_code=False
        )
        labels = {name.casefold(): index for index, name in self._model.config.id2label.items()}
        if "entailment" not in labels:
            raise ValueError('none of its labels is "entailment"')
        self._entailed = labels["entailment"]
        self._longest = min(self._model.config.max_position_embeddings, self._tokenizer.model_max_length)

    def entailment(self, premise: str, claim: str) -> float:
        premise, claim = (text.encode(errors="replace").decode() for text in (premise, claim))
        inputs = self._tokenizer(premise, claim, return_tensors="pt", verbose=False)
        if inputs.input_ids.shape[1] > self._longest:
            return 0.0
        return float(self._model(**inputs).logits[0].float().softmax(-1)[self._entailed])
