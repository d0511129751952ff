"""What a coding question gives: the code to continue, the function to write and examples of its use."""

import ast
import builtins
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from handraise.kinds.source import fenced_blocks, functions, is_stub, leading_code, names, parse

MAX_EXAMPLES = 20
_MAX_EXAMPLE = 1000
_BUILTINS = frozenset(dir(builtins))
_DEFINITION = re.compile(r"(?:^|`)def (\w++)\(", re.M)
CODE_START = re.compile(r"^(?:def |class |import |from \S++ import |@\w)", re.M)
_CALLED = re.compile(r"(?<![\w.])([A-Za-z_]\w*+)\(")
_CHECKED_LINE = re.compile(r"^[ \t]*+(>>>|assert) ([^\n]++)(?=\n?([^\n]*+))", re.M)
_INPUT_OUTPUT = re.compile(r"\bInput: ?([^\n]{1,1000}+)\n\s{0,40}Output: ?([^\n]++)")
_BRACKET = re.compile(r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|[()]""")
_ARROW = re.compile(
    r"[\s`#]*+(?:[-=]{1,2}>|==?|[➞→⇒]|(?:should |must |will )?returns?:?|is\b)[ `]*+([^\n`]++)"
)


@dataclass(frozen=True, slots=True)
class PromptExample:
    call: str
    expected: str | None


@dataclass(frozen=True, slots=True)
class CodePrompt:
    code: str
    """The question's own imports, helpers and signature, as far as they are valid Python."""
    function: str | None
    examples: tuple[PromptExample, ...]


@lru_cache(maxsize=1024)
def read_prompt(text: str) -> CodePrompt:
    code = _given_code(text)
    function = _function(text, code)
    if function is None:
        return CodePrompt(code, None, ())
    examples: dict[str, PromptExample] = {}
    for source, stated in _candidates(text, function):
        call = _expression(source, function)
        if call and (call not in examples or examples[call].expected is None):
            examples[call] = PromptExample(call, _value(stated))
        if len(examples) == MAX_EXAMPLES:
            break
    return CodePrompt(code, function, tuple(examples.values()))


def _given_code(text: str) -> str:
    for source in (*fenced_blocks(text)[:5], text):
        if start := CODE_START.search(source):
            source = (source if parse(source) else source[start.start() :]).rstrip()
            # A bare signature is valid once it has a body.
            return (
                f"{source}\n    ..."
                if parse(f"{source}\n    ...") and not parse(source)
                else leading_code(source)
            )
    return ""


def _function(text: str, code: str) -> str | None:
    """The last function without a body, else the last one defined, else the one that examples call most."""
    tree = parse(code)
    stubs = [name for name, function in functions(tree).items() if is_stub(function)] if tree else []
    if defined := stubs or _DEFINITION.findall(text):
        return defined[-1]
    shown = (
        call[1]
        for line in text.splitlines()
        if _CHECKED_LINE.match(line) or re.search(r"\)[ `]{0,3}(?:[=➞→⇒]|->|returns|should)", line)
        for call in _CALLED.finditer(line)
    )
    counts = Counter(name for name in shown if name not in _BUILTINS)
    return counts.most_common(1)[0][0] if counts else None


def _candidates(text: str, function: str) -> Iterator[tuple[str, str]]:
    """Text that may be a call, with the text that may be its result."""
    for marker, line, next_line in _CHECKED_LINE.findall(text)[: 5 * MAX_EXAMPLES]:
        tree = parse(f"assert {line[:_MAX_EXAMPLE]}")
        match tree.body if tree else None:
            case [ast.Assert(test=ast.Compare(left=call, ops=[ast.Eq()], comparators=[expected]))]:
                yield ast.unparse(call), ast.unparse(expected)
            case [ast.Assert(test=test)] if marker == "assert":
                yield f"bool({ast.unparse(test)})", "True"
            case [ast.Assert(test=test)]:
                yield ast.unparse(test), next_line
    for use in list(re.finditer(rf"(?<![\w.])(?<!def ){function} ?\(", text))[: 5 * MAX_EXAMPLES]:
        rest, depth = text[use.start() : use.start() + _MAX_EXAMPLE], 0
        for bracket in _BRACKET.finditer(rest):
            depth += {"(": 1, ")": -1}.get(bracket[0], 0)
            if depth == 0:
                arrow = _ARROW.match(rest, bracket.end())
                if arrow or not rest[: bracket.end()].endswith("()"):  # "f()" alone only names the function.
                    yield rest[: bracket.end()], arrow[1] if arrow else ""
                break
    for arguments, result in _INPUT_OUTPUT.findall(text)[:MAX_EXAMPLES]:
        yield f"{function}({arguments})", result


def _expression(source: str, function: str | None = None) -> str | None:
    """The expression in standard form, if it calls the function and uses no other name but built-ins."""
    tree = parse(source.strip()) if len(source) <= _MAX_EXAMPLE else None
    if tree is None or len(tree.body) != 1 or not isinstance(tree.body[0], ast.Expr):
        return None
    called = {
        node.func.id
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name)
    }
    if function and function not in called:
        return None
    return ast.unparse(tree) if names(tree) <= called & (_BUILTINS | {function}) else None


def _value(stated: str) -> str | None:
    stated = stated.strip().rstrip(".,;")
    return _expression({"true": "True", "false": "False"}.get(stated, stated))
