import pytest
from hypothesis import given
from hypothesis import strategies as st

from handraise.models.thinking import visible_text


@pytest.mark.parametrize(
    ("text", "visible"),
    [
        ("    return 1\n", "    return 1\n"),
        ("<think>It may be 3.</think>\n\nIt is 4.", "It is 4."),
        ("<think>a</think>One <THINKING>b</THINKING>two", "One two"),
        ("It may be 3.\n</think>\nIt is 4.", "It is 4."),
        ("<think>The answer is 3", ""),
        ("It is 3. <think>Or is it", ""),
        ("<think>3 <think>or 5</think>4", "4"),
        ("<think>3</think>4</think>", "4"),
        ("<think>3</think>", ""),
    ],
)
def test_only_what_is_said_remains(text, visible):
    assert visible_text(text) == visible


@given(st.text("ab<>/ \n"), st.text("cd<>/ \n"), st.sampled_from(["<think>", ""]))
def test_a_thought_never_shows(thought, said, opening):
    assert visible_text(f"{opening}{thought}</think>{said}") == said.strip()
    assert visible_text(f"<think>{thought}{said}") == ""
