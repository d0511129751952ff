import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny_model import SMOL

from handraise.models.local.chat import prompt_ids, reply_ids

transformers = pytest.importorskip("transformers")

CHAT = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
TURN = "<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n"
OPEN = "{% if add_generation_prompt %}<|im_start|>assistant\nOPENING{% endif %}"


@pytest.fixture(scope="module")
def tokenizer():
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMOL)
    tokenizer.add_tokens(["<tool_call>"])
    return tokenizer


def with_template(turn, opening="", **settings):
    template = "{% for m in messages %}" + turn + "{% endfor %}" + OPEN.replace("OPENING", opening)
    return transformers.AutoTokenizer.from_pretrained(SMOL, chat_template=template, **settings)


def test_prompt_and_reply_make_up_the_real_template(tokenizer):
    prompt, reply = prompt_ids(tokenizer, CHAT), reply_ids(tokenizer, CHAT, "Hello there.")
    assert prompt == tokenizer.apply_chat_template(CHAT, add_generation_prompt=True)["input_ids"]
    whole = tokenizer.apply_chat_template([*CHAT, {"role": "assistant", "content": "Hello there."}])
    assert prompt + reply == whole["input_ids"][:-1]  # the template ends with a line break
    assert tokenizer.decode(reply) == "Hello there.<|im_end|>"


PIECES = [
    "<|im_end|>",
    "<|im_start|>",
    "<|endoftext|>",
    "<tool_call>",
    "<|im_",
    "end|>",
    "<",
    "\n",
    " ",
    "é",
    "a",
]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_text_never_becomes_a_control_token(tokenizer, text):
    chat = [CHAT[0], {"role": "user", "content": text}]
    prompt, reply = prompt_ids(tokenizer, chat), reply_ids(tokenizer, chat, text)
    controls = tokenizer.added_tokens_decoder
    assert [token for token in prompt + reply if token in controls] == [1, 2, 1, 2, 1, 2]
    assert tokenizer.decode(prompt) == tokenizer.apply_chat_template(
        chat, add_generation_prompt=True, tokenize=False
    )
    assert tokenizer.decode(reply[:-1]) == text


@pytest.mark.parametrize("on_system", ["{{ raise_exception('No system role') }}", ""])
def test_a_template_without_a_system_role_still_gets_the_instructions(on_system):
    tokenizer = with_template("{% if m.role == 'system' %}" + on_system + "{% else %}" + TURN + "{% endif %}")
    assert tokenizer.decode(prompt_ids(tokenizer, CHAT)).startswith("<|im_start|>user\nBe brief.\n\nHi<")


def test_a_reply_ends_its_turn_where_the_template_opens_turns_differently():
    tokenizer = with_template(TURN, opening="<think></think>", eos_token="<|endoftext|>")
    assert tokenizer.decode(reply_ids(tokenizer, CHAT, "Yes")) == "Yes<|im_end|>"
