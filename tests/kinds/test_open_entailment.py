import shutil

import pytest
from huggingface_hub import hf_hub_download

from handraise.errors import UnavailableError
from handraise.kinds.open import Open
from handraise.models.entailment import DEFAULT_JUDGE, SHARED, Entailment
from handraise.questions.types import Question


def test_the_forward_pass_matches_transformers(tmp_path):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    config = transformers.AutoConfig.from_pretrained(DEFAULT_JUDGE)
    small = {"hidden_size": 24, "pooler_hidden_size": 24, "intermediate_size": 32, "num_attention_heads": 2}
    config.update({**small, "num_hidden_layers": 2, "initializer_range": 0.4})
    torch.manual_seed(0)
    reference = transformers.AutoModelForSequenceClassification.from_config(
        config, dtype=torch.float32
    ).eval()
    reference.save_pretrained(tmp_path)
    tokenizer_file = shutil.copy(hf_hub_download(DEFAULT_JUDGE, "tokenizer.json"), tmp_path)
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=str(tokenizer_file))
    model = Entailment(str(tmp_path))
    for premise in ("A dog barks.", " ".join(map(str, range(400)))):  # Far distances share buckets.
        ids = tokenizer(premise, "It is loud.", return_tensors="pt")["input_ids"]
        expected = reference(ids).logits.softmax(-1)[0, config.label2id["entailment"]].item()
        assert model.probability(premise, "It is loud.") == pytest.approx(expected, rel=2e-3)


def test_what_does_not_fit_is_not_entailed():
    assert SHARED.probability("A dog barks. \ud800", "A dog barks.") > 0.9
    assert SHARED.probability("A dog barks. " * 200, "A dog barks.") == 0


def test_a_missing_model_is_a_one_line_error(tmp_path):
    kind = Open(Entailment(str(tmp_path)).probability)
    with pytest.raises(UnavailableError, match=r"^Cannot load the entailment model [^\n]+\Z"):
        kind.same("It is red.", "It is blue.", Question("What colour is it?"))
