"""The manual's pages, and their examples."""

import re
import shlex
from pathlib import Path

from typer.testing import CliRunner

from handraise.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
FENCE = re.compile(r"```(\w*)\n(.*?)```", re.S)


def text_of(page):
    """A page is a path, or a name within docs/."""
    return (ROOT / "docs" / page).read_text()


def examples(page, language):
    return [code for named, code in FENCE.findall(text_of(page)) if named == language]


def example(page, language, holding=""):
    """The one example that holds these words."""
    [code] = [code for code in examples(page, language) if holding in code]
    return code


def shell_lines(page):
    return "".join(examples(page, "sh")).replace("\\\n", "").splitlines()


def run(line, *more):
    """What a line that calls `handraise` prints. It must succeed."""
    done = CliRunner().invoke(app, [*shlex.split(line, comments=True)[1:], *more], catch_exceptions=False)
    assert done.exit_code == 0, (line, done.output)
    return done.stdout
