"""Articles as people save them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handraise import InputError, Team
from handraise.knowledge.articles import MAX_ARTICLE_BYTES, PASSAGE_CHARACTERS, passages_of, read_article

FACT = "Un retour coûte 4 €."
PAGE = (
    f"<head><title>Returns</title><script>var x</script></head><nav>Home</nav><p>{FACT}</p><footer>©</footer>"
)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.md", f"---\ntitle: x\n---\n# Returns\n\n{FACT}\n".encode()),
        ("a.MD", f"# Returns\r\n\r\n{FACT}\r\n".encode("utf-8-sig")),
        ("a.txt", f"Returns\n=======\n\n{FACT}".encode("utf-16")),
        ("a.txt", f"# Returns\n{FACT}".encode("cp1252")),
        ("a.html", PAGE.encode()),
        ("a.htm", f'<meta charset="windows-1252"><h1>Returns</h1><div>{FACT}</div>'.encode("cp1252")),
    ],
)
def test_each_format_gives_the_same_passage(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert [(each.heading, each.text) for each in read_article(name, tmp_path / name)] == [("Returns", FACT)]


def test_each_part_of_a_long_table_has_its_head():
    rows = [f"| country {n} | {n} days |" for n in range(100)]
    found = passages_of(
        "a.md", "\n".join(["# Shipping", "## Times", "| to | takes |", "| --- | --- |", *rows])
    )
    assert len(found) > 2
    assert all(
        each.heading == "Shipping > Times" and each.text.startswith("| to | takes |") for each in found
    )


@given(st.lists(st.lists(st.text("abc", min_size=1, max_size=9), min_size=1, max_size=300), max_size=5))
def test_passages_are_short_and_lose_no_word(paragraphs):
    found = passages_of("a.txt", "\n\n".join(map(" ".join, paragraphs)))
    assert [word for each in found for word in each.text.split()] == [
        word for each in paragraphs for word in each
    ]
    assert all(len(each.text) <= PASSAGE_CHARACTERS + 2 for each in found)


@pytest.mark.parametrize(
    ("files", "options", "cause"),
    [
        (None, {}, "no such folder"),
        ({"a.pdf": "x", ".b.md": "x"}, {}, "found no text"),
        ({"a.md": "x" * (MAX_ARTICLE_BYTES + 1)}, {}, "bytes at most"),
        ({"a.html": "<div>" * 5000 + "x"}, {}, "nested too deeply"),
        ({"a.md": "x"}, {"encoder": "none"}, "needs an encoder"),
    ],
)
def test_a_folder_that_cannot_be_used_is_refused_by_its_cause(tmp_path, files, options, cause):
    for name, text in (files or {}).items():
        (tmp_path / "help").mkdir(exist_ok=True)
        (tmp_path / "help" / name).write_text(text)
    with pytest.raises(InputError, match=cause):
        Team("none", knowledge=tmp_path / "help", **options).ask("Anything?")
