"""People's words as written, and models' Markdown, maths and code as HTML that runs and loads nothing."""

import html
import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element
from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markupsafe import Markup
from mdit_py_plugins.dollarmath import dollarmath_plugin
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name

MOST_CHARACTERS, MOST_FORMULA_CHARACTERS, MOST_CELLS = 20_000, 2_000, 10_000
"""Longer text is shown as it was written."""
LANGUAGES = {
    *("python", "py", "javascript", "js", "typescript", "ts", "json", "sql", "bash", "sh", "shell", "diff"),
    *("c", "cpp", "c++", "java", "go", "rust", "html", "xml", "css", "yaml", "toml"),
}
MATH_TAGS = {
    *("math", "mrow", "mi", "mn", "mo", "mtext", "mspace", "msub", "msup", "msubsup", "mfrac", "msqrt"),
    *("mroot", "mover", "munder", "munderover", "mtable", "mtr", "mtd", "mstyle", "menclose"),
}
MATH_ATTRIBUTES = {
    *("display", "displaystyle", "mathvariant", "stretchy", "fence", "form", "accent", "accentunder"),
    *("movablelimits", "largeop", "columnalign"),
}
_SMALL_LENGTH = re.compile(r"[012](\.\d+)?(em)?")
_MACRO = re.compile(r"\\(?:[a-z]*(?:command|environment)|[gex]?def|let|DeclareMathOperator)(?![a-zA-Z])")
_BRACKETED = re.compile(r"\\\((.{1,2000}?)\\\)|\\\[(.{1,2000}?)\\\]", re.S)
_PRODUCT = re.compile(r"(?<=[\w)])\*{1,2}(?=[\w(])")
_SIGN = re.compile(r"^[ \t>]*(\+[ \t]|-[ \t]+[$€£]?\d[\d.,]*[ \t]*$)")
_PRICES = re.compile(r"\d[^\\]*? [^\W\d]{2,} ")
_CELL_END = re.compile(r"(?<!\\)\|")


def written(text: str | None, style: str = "") -> Markup:
    """Every character and line break as it was typed."""
    return Markup('<div class="written verbatim {}">{}</div>').format(style, text or "")


def rich(text: str | None) -> Markup:
    """For a model's text. It is shown as written where rendering would change what it says."""
    lines = (text := text or "").splitlines()
    cells = len(lines) * max((line.count("|") for line in lines), default=0)  # short rows are filled out
    if len(text) > MOST_CHARACTERS or cells > MOST_CELLS:
        return written(text)
    parser = _markdown()
    if _misreads(re.split(r"\r\n?|\n", text), tokens := parser.parse(text)):
        return written(text)
    return Markup('<div class="rich">{}</div>').format(
        Markup(parser.renderer.render(tokens, parser.options, {}))
    )


def _misreads(lines: Sequence[str], tokens: Sequence[Token]) -> bool:
    """A sign taken for a bullet, a cell beyond the table's header, or two prices taken for a formula."""
    columns = 0
    for token in tokens:
        line = lines[token.map[0]] if token.map else ""
        cells = len(_CELL_END.split(line.strip().removeprefix("|").removesuffix("|")))
        columns = cells if token.type == "table_open" else columns
        formulas = (each.content for each in token.children or () if each.markup == "$")
        if (
            (token.type == "list_item_open" and _SIGN.match(line))
            or (token.type == "tr_open" and cells > columns)
            or any(map(_PRICES.match, formulas))
        ):
            return True
    return False


def code(text: str, language: str = "python") -> Markup:
    body = Markup(_highlighted(text, language)) or text
    return Markup('<div class="rich"><pre><code>{}</code></pre></div>').format(body)


@cache
def _markdown() -> MarkdownIt:
    """Raw HTML stays text. Images and link definitions are off: one would load, the other would hide text."""
    parser = MarkdownIt("js-default", {"breaks": True, "maxNesting": 20, "highlight": _highlighted})
    parser.disable(["image", "reference", "lheading"])
    dollarmath_plugin(
        parser, allow_labels=False, allow_space=False, allow_digits=False, double_inline=True, renderer=_math
    )
    parser.inline.ruler.before("escape", "bracketed_math", _bracketed_math)
    parser.inline.ruler.before("emphasis", "product", _product)
    parser.core.ruler.push("tame", _tame)
    return parser


def _bracketed_math(state: StateInline, silent: bool) -> bool:
    if not (found := _BRACKETED.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        state.push("math_inline" if found[1] else "math_inline_double", "math", 0).content = (
            found[1] or found[2]
        )
    state.pos = found.end()
    return True


def _product(state: StateInline, silent: bool) -> bool:
    """The stars of 2*3*4 are no emphasis: the reader would see 234."""
    if not (found := _PRODUCT.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        state.pending += found[0]
    state.pos = found.end()
    return True


def _tame(state: StateCore) -> None:
    tokens: Sequence[Token] = [each for token in state.tokens for each in (token, *(token.children or ()))]
    for token in tokens:
        if style := token.attrs.pop("style", None):  # a table's alignment
            token.attrs["class"] = str(style).removeprefix("text-align:")
        if token.type in ("heading_open", "heading_close"):  # the page's own outline stays true
            token.tag, token.attrs = "p", {"class": "heading"} if token.nesting > 0 else {}
        if token.type == "list_item_open" and token.info:  # its own number, and not its place in the list
            token.attrs["value"] = int(token.info)
        if token.type == "link_open":
            target = str(token.attrs["href"])
            token.attrs = {"title": target}
            if re.match(r"https?://|mailto:", target, re.I):
                token.attrs |= {"href": target, "target": "_blank", "rel": "noopener noreferrer nofollow"}


def _highlighted(text: str, language: str, _: str = "") -> str:
    """Empty where the text is to stay plain."""
    if language.lower() not in LANGUAGES or len(text) > MOST_CHARACTERS:
        return ""
    return highlight(text, _lexer(language.lower()), _FORMATTER)


_FORMATTER = HtmlFormatter[str](nowrap=True, classprefix="t-")


@cache
def _lexer(language: str) -> Lexer:
    return get_lexer_by_name(language)


def _math(latex: str, options: Mapping[str, Any]) -> str:
    if len(latex) <= MOST_FORMULA_CHARACTERS and not _MACRO.search(latex):  # macros can expand without end
        try:
            return _mathml(
                convert_to_element(latex, display="block" if options["display_mode"] else "inline")
            )
        except Exception:  # the converter's errors have no common base
            pass
    return f"<code>{html.escape(latex)}</code>"


def _mathml(element: Element) -> str:
    """The converter passes text, links and styles through unescaped, so only what is listed is written."""
    tag = element.tag if element.tag in MATH_TAGS else "mrow"
    attributes = "".join(
        f' {name}="{html.escape(value)}"'
        for name, value in element.attrib.items()
        if name in MATH_ATTRIBUTES or (name in ("width", "linethickness") and _SMALL_LENGTH.fullmatch(value))
    )
    text = html.escape(html.unescape(element.text or ""))
    return f"<{tag}{attributes}>{text}{''.join(map(_mathml, element))}</{tag}>"
