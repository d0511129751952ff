"""Reads Python source without running it."""

import ast
import re
import threading
import warnings

MAX_SOURCE = 200_000
"""The most characters in a program or its tests."""

_FENCED = re.compile(r"^ {0,8}```[^\n`]*+\n(.*?)(?:(```)[ \t\r]*+$|\Z)", re.S | re.M)
_TOP_LEVEL_LINE = re.compile(r"^[^\s#)\]}]", re.M)
_PARSING = threading.Lock()  # Before Python 3.11.8, two threads in ast.parse can corrupt its state.
warnings.filterwarnings("ignore", module="<answer>")


def parse(source: str) -> ast.Module | None:
    try:
        return _parse(source)
    except SyntaxError:
        return None


def _parse(source: str) -> ast.Module:
    if len(source) > MAX_SOURCE:
        raise SyntaxError("too long")
    try:
        with _PARSING:
            tree = ast.parse(source, "<answer>")
        ast.unparse(tree)  # What is too deep to walk is refused here, once.
    except (ValueError, RecursionError, MemoryError) as error:
        raise SyntaxError(str(error)) from error
    return tree


def leading_code(text: str) -> str:
    """The text up to the top-level statement where it stops being Python: prose, or a broken test."""
    for _ in range(4):
        try:
            _parse(text)
        except SyntaxError as error:
            read = "\n".join(text.split("\n")[: error.lineno or 0])
            text = text[: max((line.start() for line in _TOP_LEVEL_LINE.finditer(read)), default=0)]
        else:
            return text
    return ""


def fenced_blocks(text: str, *, closed_only: bool = False) -> list[str]:
    return [block for block, closed in _FENCED.findall(text) if closed or not closed_only]


def functions(tree: ast.Module) -> dict[str, ast.FunctionDef]:
    return {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}


def names(tree: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


def is_stub(function: ast.FunctionDef) -> bool:
    """Whether its body holds nothing but a docstring, imports, `pass` or `...`."""
    return all(
        isinstance(node, ast.Pass | ast.Import | ast.ImportFrom) or _is_constant(node)
        for node in function.body
    )


def shape(source: str) -> str | None:
    """Equal for programs that differ only in layout, comments and docstrings."""
    if (tree := parse(source)) is None:
        return None
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.FunctionDef | ast.ClassDef):
            node.body = [statement for statement in node.body if not _is_constant(statement)]
    return ast.unparse(tree)


def _is_constant(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
