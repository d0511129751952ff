"""What a caller of `LocalModel` sees, on a tiny random model."""

import asyncio
import math
import platform
import re
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

torch = pytest.importorskip("torch")

from tiny_model import ask, request, write_tiny_model  # noqa: E402

from handraise.errors import QuestionError, UnavailableError  # noqa: E402
from handraise.models.local import LocalModel, packed  # noqa: E402
from handraise.models.local.chat import prompt_ids  # noqa: E402
from handraise.models.local.loading import load  # noqa: E402


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return write_tiny_model(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="module")
def reference(source):
    return load(source, "cpu", torch.float32)


@pytest.fixture
def model(source):
    model = LocalModel(source, dtype="float32")
    yield model
    model.close()


@pytest.fixture
def passes(model, monkeypatch):
    """The feeds of each forward pass after loading."""
    ask(model, request("Load", max_tokens=1))
    passes, forward = [], packed.PackedRunner._forward

    def recording(self, feeds, wanted):
        passes.append(feeds)
        return forward(self, feeds, wanted)

    monkeypatch.setattr(packed.PackedRunner, "_forward", recording)
    return passes


def test_a_seed_fixes_a_sample_whatever_shares_its_batch(model):
    samples = [request("Tell me", temperature=0.7, seed=seed) for seed in range(4)]
    together = [reply.text for reply in ask(model, *samples)]
    assert len(set(together)) == 4
    assert [reply.text for reply in ask(model, request("Other"), *reversed(samples))][:0:-1] == together


def test_only_allowed_replies_come_and_as_often_as_their_logprobs_say(model):
    allowed = ("card", "card lost", "card lost twice", "café ☕", "<|im_end|>")
    asked = [request("Pick", allowed=allowed, max_tokens=1, temperature=1, seed=seed) for seed in range(300)]
    replies = ask(model, *asked)
    chance = {reply.text: math.exp(sum(reply.logprobs)) for reply in replies}
    assert set(chance) <= set(allowed)
    assert sum(chance.values()) == pytest.approx(1, abs=0.02)
    for text, count in Counter(reply.text for reply in replies).items():
        assert count / len(replies) == pytest.approx(chance[text], abs=0.08)
    assert not any(reply.cut_off for reply in replies)
    for reply in replies:
        assert sum(reply.probabilities.values()) == pytest.approx(1)
        assert reply.probabilities[reply.text] == pytest.approx(chance[reply.text], abs=1e-3)


def test_a_label_that_begins_another_can_be_chosen(model):
    asked = [request("Pick", allowed=("card", "card lost"), temperature=50, seed=seed) for seed in range(20)]
    assert {reply.text for reply in ask(model, *asked)} == {"card", "card lost"}


def test_forced_tokens_take_no_pass(model, passes):
    assert ask(model, request("Pick", allowed=("the only one",)))[0].text == "the only one"
    assert not passes
    ask(model, request("Pick", allowed=("the card was lost on a train", "the card came in the post")))
    assert len(passes) == 1


def test_a_score_is_one_pass_over_first_tokens(model, passes, reference):
    asked = request("Pick", allowed=("A", "B", "DEFER to them"), score=True, temperature=5)
    (reply,) = ask(model, asked)
    plain, tokenizer = reference
    chances = plain(torch.tensor([prompt_ids(tokenizer, asked.messages)])).logits[0, -1].detach().softmax(-1)
    firsts = chances[[tokenizer.encode(text)[0] for text in asked.allowed]]
    assert list(reply.probabilities.values()) == pytest.approx((firsts / firsts.sum()).tolist(), abs=1e-4)
    assert reply.signals["allowed_mass"] == pytest.approx(float(firsts.sum()), rel=1e-3)
    assert reply.text == max(reply.probabilities, key=reply.probabilities.get)
    assert len(passes) == 1
    with pytest.raises(QuestionError, match="distinct"):
        ask(model, request("Pick", allowed=("A one", "A two", "B"), score=True))


def test_a_prompt_past_the_context_fails_alone_and_one_near_it_is_cut_off(model):
    asked = request("word " * 3000), request("word " * 2010, max_tokens=500)
    refusal, reply = ask(model, *asked, return_exceptions=True)
    assert isinstance(refusal, QuestionError)
    assert "3031 tokens" in str(refusal) and "2048" in str(refusal)
    assert reply.cut_off and reply.prompt_tokens + reply.completion_tokens == 2048


def test_a_request_that_breaks_the_pass_fails_alone(model, reference, monkeypatch):
    (expected,) = ask(model, request("Fine"))
    (poison,), forward = reference[1].encode(" poison"), packed.PackedRunner._forward

    def breaking(self, feeds, wanted):
        if any(poison in feed.tokens for feed in feeds):
            raise RuntimeError("out of memory\nand much more")
        return forward(self, feeds, wanted)

    monkeypatch.setattr(packed.PackedRunner, "_forward", breaking)
    *failures, reply = ask(
        model, *[request("Some poison " * 20)] * 2, request("Fine"), return_exceptions=True
    )
    assert all(isinstance(each, QuestionError) and str(each).endswith("out of memory") for each in failures)
    assert reply.text == expected.text


def test_a_cancelled_request_leaves_the_batch(model, passes):
    async def cancel():
        slow = asyncio.create_task(model.reply(request("Slow", max_tokens=2000)))
        await model.reply(request("Quick"))
        assert not slow.done()
        slow.cancel()

    asyncio.run(cancel())
    ask(model, request("Alone"))
    assert len(passes[-1]) == 1


def test_threads_and_their_loops_share_one_model(model):
    with ThreadPoolExecutor(4) as pool:
        texts = list(pool.map(lambda n: ask(model, request(f"Question {n % 2}"))[0].text, range(12)))
    assert texts == texts[:2] * 6


def test_closing_fails_open_requests_and_ends_the_thread(model):
    async def close():
        slow = asyncio.create_task(model.reply(request("Slow", max_tokens=2000)))
        await model.reply(request("Quick"))
        model.close()
        await slow

    with pytest.raises(UnavailableError, match="closed"):
        asyncio.run(close())
    assert model.name not in [thread.name for thread in threading.enumerate()]
    assert ask(model, request("Again"))[0].text


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_an_adapter_serves_later_requests_and_leaves_no_trace(source, tmp_path, dtype):
    from peft import LoraConfig, get_peft_model

    torch.manual_seed(0)
    plain, tokenizer = load(source, "cpu", torch.float32)
    tuned = get_peft_model(plain, LoraConfig(target_modules="all-linear", init_lora_weights=False))
    tuned.save_pretrained(tmp_path)
    asked = request("Hello there", allowed=("A", "B"), score=True)
    logits = tuned(torch.tensor([prompt_ids(tokenizer, asked.messages)])).logits[0, -1]
    expected = logits[tokenizer.convert_tokens_to_ids(["A", "B"])].softmax(-1).tolist()
    model = LocalModel(source, dtype=dtype)

    async def switch():
        earlier = asyncio.create_task(model.reply(asked))
        await asyncio.sleep(0)
        model.use_adapter(tmp_path)
        return await asyncio.gather(earlier, model.reply(asked))

    base, adapted = asyncio.run(switch())
    tolerance = 1e-4 if dtype == "float32" else 0.15
    assert [math.log(p) for p in adapted.probabilities.values()] == pytest.approx(
        [math.log(p) for p in expected], abs=tolerance
    )
    assert adapted != base
    model.use_adapter(tmp_path / "missing")
    with pytest.raises(UnavailableError, match="adapter_config"):
        ask(model, asked)
    model.use_adapter(None)
    assert ask(model, asked) == [base]


@pytest.mark.parametrize("folder", ["", "missing"])
def test_a_folder_without_a_model_stops_every_request_with_one_line(tmp_path, folder):
    model = LocalModel(str(tmp_path / folder))
    for error in ask(model, request("One"), request("Two"), return_exceptions=True):
        assert isinstance(error, UnavailableError)
        assert str(tmp_path) in str(error) and "\n" not in str(error)


def run_script(script):
    header = "import sys; sys.path[:] = " + repr(sys.path) + "; from tiny_model import ask, request\n"
    return subprocess.run([sys.executable, "-c", header + script], capture_output=True, text=True)


def test_without_torch_the_first_request_names_the_extra():
    script = "sys.modules['torch'] = None; from handraise.models.local import LocalModel\n"
    error = run_script(script + "ask(LocalModel('any'), request('Hi'))").stderr.splitlines()[-1]
    assert "UnavailableError" in error and "pip install" in error and "[local]" in error


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
def test_loading_a_model_gives_back_the_memory_that_an_earlier_one_left(source, reference):
    def megabytes():
        return int(re.search(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024

    blocks = [b"x" * 50_000 for _ in range(8000)]
    del blocks[::2]  # 200 MB, in holes between blocks that are still in use
    before = megabytes()
    load(source, "cpu", torch.float32)
    assert megabytes() < before - 100


def test_the_interpreter_exits_quietly_in_the_middle_of_a_reply(source):
    done = run_script(f"""
import threading
from handraise.models.local import LocalModel
model = LocalModel({source!r})
assert "torch" not in sys.modules
slow = lambda: ask(model, request("Slow", max_tokens=2000), return_exceptions=True)
threading.Thread(target=slow, daemon=True).start()
ask(model, request("Quick"))
""")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
