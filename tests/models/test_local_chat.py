import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny_model import SMOL

from handraise.errors import QuestionError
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


# As in Gemma 3 and Mistral: one system message may lead, and then the user and the assistant take turns.
ALTERNATES = (
    "{% set turn = loop.index0 - (messages[0].role == 'system') | int %}"
    "{% if turn >= 0 and m.role != ['user', 'assistant'][turn % 2] %}"
    "{{ raise_exception('Roles must alternate') }}{% endif %}"
)


@pytest.fixture(scope="module")
def strict():
    return with_template(ALTERNATES + TURN)


def test_an_opening_greeting_and_two_user_turns_pass_a_template_that_wants_them_to_alternate(strict):
    greeting, more = {"role": "assistant", "content": "Welcome!"}, {"role": "user", "content": "Anyone?"}
    text = strict.decode(prompt_ids(strict, [CHAT[0], greeting, CHAT[1], more]))
    assert text.replace("<|im_start|>", "").split("<|im_end|>\n") == [
        "system\nBe brief.",
        "user\n",
        "assistant\nWelcome!",
        "user\nHi\n\nAnyone?",
        "assistant\n",
    ]


@given(st.lists(st.sampled_from(["system", "user", "assistant", "tool"]), min_size=1, max_size=7))
def test_any_order_of_roles_keeps_every_message_in_its_order(strict, tokenizer, roles):
    chat = [{"role": role, "content": f"#{n}"} for n, role in enumerate(roles)]
    assert re.findall(r"#(\d)", strict.decode(prompt_ids(strict, chat))) == [*map(str, range(len(chat)))]
    if "tool" not in roles:  # a template that takes it gets it as it is
        expected = tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]
        assert prompt_ids(tokenizer, chat) == expected


def test_a_later_system_message_is_not_dropped():
    tokenizer = with_template("{% if loop.first or m.role != 'system' %}" + TURN + "{% endif %}")
    chat = [*CHAT, {"role": "system", "content": "In French."}]
    assert "user\nHi\n\nIn French.<" in tokenizer.decode(prompt_ids(tokenizer, chat))


def test_a_conversation_that_no_reshaping_helps_fails_with_the_templates_words():
    tokenizer = with_template("{{ raise_exception('One turn only') if loop.index0 > 1 }}" + TURN)
    with pytest.raises(QuestionError, match="refuses this conversation: One turn only"):
        prompt_ids(tokenizer, [*CHAT, {"role": "assistant", "content": "Yes?"}, CHAT[1]])
