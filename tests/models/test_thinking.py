import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import plain_team, saying

from handraise.models.thinking import visible_text


@pytest.mark.parametrize(
    ("text", "visible"),
    [
        ("    return 1\n", "    return 1\n"),
        ("<think>It may be 3.</think>\n\nIt is 4.", "It is 4."),
        ("<think>a</think>One. <THINKING>b</THINKING>Two", "One. Two"),
        ("It may be 3.\n</think>\nIt is 4.", "It is 4."),
        ("<think>The answer is 3", ""),
        ("It is 3. <think>Or is it", ""),
        ("<think>3 <think>or 5</think>4", "4"),
        ("<think>3</think>4</think>", "4"),
        ("<think>3</think>", ""),
        ("End it with `</think>`.", "End it with `</think>`."),
        ("Call `text.split('</think>')`.", "Call `text.split('</think>')`."),
        ("<think>3</think>```\nsub('<think>.*</think>', '')\n```", "```\nsub('<think>.*</think>', '')\n```"),
        ("Try ```x = 3\n</think>\n```x = 4```", "```x = 4```"),
        ("<think> it is 3 </think> it is 4", "it is 4"),
        ("It may be 3.</think>It is 4.", "It is 4."),
        ("<think>3</think><response>4</response>", "4"),
        ("<|START_THINKING|>3<|END_THINKING|><|START_RESPONSE|>4<|END_RESPONSE|>", "4"),
        ("Here are my reasoning steps: 3\n[BEGIN FINAL RESPONSE]\n4\n[END FINAL RESPONSE]", "4"),
        ("<|channel|>final<|message|>4<|return|>", "4"),
        ("analysisIt may be 3.assistantfinal4", "4"),
    ],
)
def test_only_what_is_said_remains(text, visible):
    assert visible_text(text) == visible


@pytest.mark.parametrize(
    "text",
    [
        "Never print </think> before you refund the order.",
        'Do not send "</think>" to the customer.',
        "Easy. </think> ends a thought.",
        "Put it between <think> and </think> tags.",
        "<think>3</think>Write </think> to end it.",
        "<think>They ask about </think> and seem rude.</think>It ends a thought.",
    ],
)
def test_a_tag_that_may_be_a_word_sends_the_question_to_a_person(text):
    team = plain_team(saying(text), kind="open")
    [result] = team.run(["How?"])
    assert (result.status, result.provisional) == ("waiting", None)
    team.inbox.answer(result.ticket, text)
    assert team.run(["How?"])[0].answer == text


MARKERS = [
    ("<thought>", "</thought>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<reasoning>", "</reasoning>"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|channel>thought\n", "<channel|>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
]


@pytest.mark.parametrize(("opening", "closing"), MARKERS)
def test_no_member_passes_a_thought_on(opening, closing):
    text = f"{opening}They seem rude.{closing}Restart it."
    drafts = [{"model": name, "text": text} for name in "abc"]
    for model in (saying(text), "recorded"):
        [result] = plain_team(model, kind="open").run([{"question": "How?", "drafts": drafts}])
        assert (result.answer, result.solution) == ("Restart it.", "Restart it.")
    assert visible_text(f"{opening}The answer is 3.") == ""


@pytest.mark.parametrize(
    "text",
    [
        "<b>Yes</b>, see [NOTE] and [thinking aloud].",
        "<result><reasoning>It is late.</reasoning><refund>yes</refund></result>",
        "<response>ok</response>",
        "x = 1\n# [BEGIN SOLUTION]\ny = a[1] < b > c",
    ],
)
def test_other_markup_stays(text):
    assert visible_text(text) == text


@given(st.text("ab<>/ \n"), st.text("cd<>/ \n"), st.sampled_from(["<think>", ""]))
def test_a_thought_never_shows(thought, said, opening):
    assert visible_text(f"{opening}{thought}\n</think>{said}") == said.strip()
    assert visible_text(f"<think>{thought}</think>{said}") == said.strip()
    assert visible_text(f"{thought}</think>{said}") in (said.strip(), "")
    assert visible_text(f"<think>{thought}{said}") == ""
