import re
from html.parser import HTMLParser

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from handraise.server.rendering import MATH_ATTRIBUTES, MATH_TAGS, rich

TAGS = MATH_TAGS | {"a", "blockquote", "br", "code", "div", "em", "hr", "li", "ol", "p", "pre", "s", "span"}
TAGS |= {"strong", "table", "tbody", "td", "th", "thead", "tr", "ul"}
ATTRIBUTES = MATH_ATTRIBUTES | {"class", "href", "linethickness", "rel", "start", "target", "title", "width"}
ATTRIBUTES |= {"value"}
PIECES = [
    *(
        "<script>alert(1)</script>",
        "<img src=x onerror=alert(1)>",
        "&lt;b&gt;",
        "&#x3c;i>",
        '"',
        "'",
        "x",
        " ",
    ),
    *("[a](javascript:alert(1))", "[a](/sign-out)", "![a](http://127.0.0.1/a)", "<http://127.0.0.1>", "# "),
    *("$", "$$", r"\(", r"\)", r"\[", r"\]", r"\text{", r"\href{javascript:a}{b}", r"\color{red}", "{", "}"),
    *(
        r"\style{position:fixed}{a}",
        r"\hspace{9999em}",
        "```",
        "```python\n",
        "\n",
        "\n\n|a|\n|-:|\n",
        "*",
        "`",
    ),
]


class Inspector(HTMLParser):
    def handle_starttag(self, tag, attributes):
        assert tag in TAGS and dict(attributes).keys() <= ATTRIBUTES
        assert re.match("https?://|mailto:", dict(attributes).get("href", "mailto:"))
        assert "9999" not in dict(attributes).get("width", "")


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
@example(r"$\text{<script>a</script>} \href{javascript:a}{b} \style{top:0}{c} \hspace{9999em}x$")
@example("<script>" * 5000)
def test_whatever_is_written_stays_inert(text):
    Inspector().feed(rich(text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("**a** and `b`", "<strong>a</strong> and <code>b</code>"),
        (r"$\frac{1}{2}$", "<mfrac>"),
        (r"\[x^2\]", '<math display="block">'),
        ("```python\nreturn 1\n```", '<span class="t-k">return</span>'),
        ("It costs $5, or $10 for two.", "It costs $5, or $10 for two."),
        ("I paid $20 but the refund says 15$", "I paid $20 but the refund says 15$"),
        ("+ 20\n- 15", "+ 20\n- 15"),
        ("- 2 apples\n- 3 pears", "<li>2 apples</li>"),
        ("|a|b|\n|-|-|\n|1|2|extra|", "extra"),
        ("|a|b|\n|-|-|\n|1|2|", "<td>2</td>"),
        ("3. a\n7. b", '<li value="7">'),
        ("2*3*4 and 2**3**2", "2*3*4 and 2**3**2"),
        ("[note]: hidden", "[note]: hidden"),
        pytest.param("|a" * 200 + "\n" + "|-" * 200 + "\na" * 200, "verbatim", id="a huge table"),
        ("$x^$", "<code>x^</code>"),
        (r"$\def\a{\a\a}\a$", r"<code>\def\a{\a\a}\a</code>"),
    ],
)
def test_it_reads_as_meant(text, expected):
    assert expected in rich(text)
