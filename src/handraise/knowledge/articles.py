"""A folder of Markdown, text and HTML articles, cut into passages."""

import textwrap
from collections.abc import Iterator
from pathlib import Path

from bs4 import BeautifulSoup, UnicodeDammit
from markdown_it import MarkdownIt
from markdownify import MarkdownConverter
from mdit_py_plugins.front_matter import front_matter_plugin

from handraise.errors import InputError
from handraise.kinds.open_prose import sentences
from handraise.questions.types import Passage

HTML = (".html", ".htm")
SUFFIXES = (".md", ".markdown", ".mdx", ".txt", *HTML)
MAX_ARTICLE_BYTES = 2_000_000
PASSAGE_CHARACTERS = 700
_PAGE_FURNITURE = ("head", "script", "style", "nav", "footer", "template", "noscript")
_MARKDOWN = MarkdownIt().enable("table").disable("inline").use(front_matter_plugin)


def list_articles(path: Path) -> dict[str, Path]:
    """By their paths within the folder. Hidden files and other formats are left out."""
    if path.is_file():
        found = {path.name: path}
    elif path.is_dir():
        found = {each.relative_to(path).as_posix(): each for each in path.rglob("*") if each.is_file()}
    else:
        raise InputError(f"--knowledge {path}: there is no such folder")
    return {
        name: file
        for name, file in sorted(found.items())
        if file.suffix.lower() in SUFFIXES and not any(part.startswith(".") for part in name.split("/"))
    }


def read_article(name: str, path: Path) -> list[Passage]:
    try:
        if path.stat().st_size > MAX_ARTICLE_BYTES:
            raise InputError(f"{path}: an article may have {MAX_ARTICLE_BYTES:,} bytes at most; split it")
        is_html = path.suffix.lower() in HTML
        likely = ["utf-8"] if is_html else ["utf-8", "windows-1252"]  # a page declares any other
        text = UnicodeDammit(path.read_bytes(), user_encodings=likely, is_html=is_html).unicode_markup or ""
        return passages_of(name, _markdown_of(text) if is_html else text)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from error
    except RecursionError:
        raise InputError(f"{path}: its elements are nested too deeply") from None


def passages_of(source: str, markdown: str) -> list[Passage]:
    """Neighbouring paragraphs under one heading stay together, as far as they fit."""
    found: list[Passage] = []
    for heading, block in _blocks(markdown):
        for text in _pieces(block):
            last = found[-1] if found and found[-1].heading == heading else None
            if last and len(last.text) + len(text) <= PASSAGE_CHARACTERS:
                found[-1] = Passage(source, heading, f"{last.text}\n\n{text}")
            else:
                found.append(Passage(source, heading, text))
    return found


def _markdown_of(html: str) -> str:
    page = BeautifulSoup(html, "html.parser")
    title = f"# {page.title.get_text(' ', strip=True)}\n\n" if page.title and not page.h1 else ""
    for element in page(_PAGE_FURNITURE):
        element.extract()
    converter = MarkdownConverter(heading_style="atx", escape_asterisks=False, escape_underscores=False)
    return title + converter.convert_soup(page)


def _blocks(markdown: str) -> Iterator[tuple[str, str]]:
    """Each paragraph, list or table as it is written, with the headings above it."""
    markdown = markdown.replace("\r\n", "\n").replace("\r", "\n")
    lines, tokens, headings = markdown.split("\n"), _MARKDOWN.parse(markdown), dict[str, str]()
    for place, token in enumerate(tokens):
        if token.level or not token.map or token.type in ("front_matter", "hr"):
            continue
        if token.type == "heading_open":
            headings = {tag: text for tag, text in headings.items() if tag < token.tag}
            headings[token.tag] = tokens[place + 1].content[:200]
        else:
            yield " > ".join(headings.values()), "\n".join(lines[slice(*token.map)]).strip()


def _pieces(block: str) -> Iterator[str]:
    """A long block is cut between its lines or, failing that, its sentences. A table repeats its head."""
    if len(block) <= PASSAGE_CHARACTERS:
        yield block
        return
    lines = block.split("\n")
    head = lines[:2] if block.startswith("|") and len("".join(lines[:2])) < PASSAGE_CHARACTERS / 2 else []
    parts = (part for line in lines[len(head) :] for part in _short_parts(line))
    piece, size = list[str](), 0
    for part in parts:
        if piece and size + len(part) > PASSAGE_CHARACTERS:
            yield "\n".join([*head, *piece])
            piece, size = [], 0
        piece.append(part)
        size += len(part) + 1
    yield "\n".join([*head, *piece])


def _short_parts(line: str) -> list[str]:
    if len(line) <= PASSAGE_CHARACTERS:
        return [line]
    return [part for sentence in sentences(line) for part in textwrap.wrap(sentence, PASSAGE_CHARACTERS)]
