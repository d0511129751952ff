"""Answers that are a Python function. They run only in the sandbox."""

import ast
import re
import textwrap
from collections.abc import Iterator
from functools import lru_cache

from handraise.errors import InputError
from handraise.kinds import sandbox
from handraise.kinds.base import Kind
from handraise.kinds.code_prompt import CODE_START, CodePrompt, read_prompt
from handraise.kinds.source import (
    MAX_SOURCE,
    fenced_blocks,
    functions,
    is_stub,
    leading_code,
    names,
    parse,
    shape,
)
from handraise.models.thinking import visible_text
from handraise.questions.types import Question

TEST_SECONDS = 10.0
_MAX_BLOCKS = 8


class Code(Kind):
    """Drafts agree when they behave alike on the prompt's examples. The gold is tests, and only grades."""

    name = "code"
    max_tokens = 768
    slow = True

    def instruction(self, question: Question) -> str:
        return "Write the whole function and its imports in one ```python block. Use the standard library."

    def extract(self, text: str, question: Question, *, cut_off: bool = False) -> str | None:
        text, prompt = visible_text(text), read_prompt(question.full_text)
        if len(text) > MAX_SOURCE:
            return None
        blocks = fenced_blocks(text, closed_only=cut_off)[-_MAX_BLOCKS:]
        programs = _programs(blocks if cut_off else [text.partition("\n```")[0], *blocks], prompt)
        return next((program.strip() for program in programs if _solves(program, prompt)), None)

    def same(self, first: str, second: str, question: Question) -> bool:
        """A draft that crashes on an example agrees with nothing, not even itself."""
        prompt = read_prompt(question.full_text)
        if not prompt.examples:
            tree = shape(_without_demonstration(first, prompt))
            return tree is not None and tree == shape(_without_demonstration(second, prompt))
        behaviour = _behaviour(first, prompt)
        return None not in behaviour and behaviour == _behaviour(second, prompt)

    def signals(self, answer: str, question: Question) -> dict[str, float]:
        """The share of the prompt's examples that the answer runs, and the share that it passes."""
        prompt = read_prompt(question.full_text)
        if not prompt.examples:
            return {}
        behaviour = _behaviour(answer, prompt)
        signals = {"examples_run": 1 - behaviour.count(None) / len(behaviour)}
        passed = [got == wanted for got, wanted in zip(behaviour, _expected(prompt), strict=True) if wanted]
        return signals | ({"examples_passed": sum(passed) / len(passed)} if passed else {})

    def grade(self, answer: str, gold: str, question: Question) -> bool:
        return _passes(answer, gold, read_prompt(question.full_text))

    def check(self, question: Question, gold: str | None) -> None:
        sandbox.require()
        if gold is not None and _tests(gold, "candidate") is None:
            raise InputError("the gold of a code question must be Python tests: asserts, or check(candidate)")


def _programs(blocks: list[str], prompt: CodePrompt) -> Iterator[str]:
    """The ways to read the reply as a program, best first: a later block revises an earlier one."""
    wholes = [_whole(block) for block in blocks]
    for index in reversed(range(len(blocks))):
        yield _with_earlier(wholes[index], wholes[:index])
    for block in reversed(blocks if prompt.code else []):
        if not re.search(r"\b(?:return|yield)\b", block):
            continue
        first_line_flush = f"    {block.lstrip()}"  # Servers strip the reply's leading space.
        for body in (block, textwrap.indent(block, "    "), first_line_flush):
            yield leading_code(f"{prompt.code.rstrip()}\n{body}")


def _whole(block: str) -> str:
    """The block as a module, after any opening prose."""
    block = textwrap.dedent(block)
    start = CODE_START.search(block)
    return leading_code(block) or (leading_code(block[start.start() :]) if start else "")


def _with_earlier(program: str, earlier: list[str]) -> str:
    """Bring in the earlier blocks that define something which the program uses and lacks."""
    for block in reversed(earlier):
        tree, other = parse(program), parse(block)
        if tree and other and (names(tree) - _defined(tree)) & _defined(other):
            program = f"{block}\n{program}"
    return program


def _defined(tree: ast.Module) -> set[str]:
    imported = (node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom))
    return {alias.asname or alias.name for node in imported for alias in node.names} | set(functions(tree))


def _entry(program: str, prompt: CodePrompt) -> str | None:
    tree = parse(program)
    return prompt.function or next(reversed(functions(tree)), None) if tree else None


def _solves(program: str, prompt: CodePrompt) -> bool:
    """Whether the program has the function that was asked for, with a body that the question did not give."""
    if (tree := parse(program)) is None:
        return False
    if prompt.function is None and any(isinstance(node, ast.ClassDef) for node in tree.body):
        return True
    function = functions(tree).get(_entry(program, prompt) or "")
    return function is not None and not is_stub(function) and program.strip() != prompt.code.strip()


def _without_demonstration(program: str, prompt: CodePrompt) -> str:
    """Drop the model's own calls and tests after its definitions: they may be wrong, and the code right."""
    if (tree := parse(program)) is None:
        return program
    entry = _entry(program, prompt)
    last = max(
        (i for i, node in enumerate(tree.body) if isinstance(node, ast.FunctionDef | ast.ClassDef)), default=0
    )
    for index, node in enumerate(tree.body):
        if index > last and names(node) & {entry, "input", "print"}:
            del tree.body[index:]
            break
    return ast.unparse(tree)


def _runnable(answer: str, prompt: CodePrompt) -> str:
    """The question's code, then the answer. Each is compiled alone, as either may import from __future__."""
    return f"exec({prompt.code!r})\nexec({_without_demonstration(answer, prompt)!r})"


def _tests(gold: str, function: str | None) -> str | None:
    """The gold as a program that raises on failure, or None if running it would check nothing."""
    if (tree := parse(gold)) is None or not any(isinstance(node, ast.Assert) for node in ast.walk(tree)):
        return None
    calls = [
        f"{name}()"
        for name, test in functions(tree).items()
        if name.startswith("test") and not test.args.args
    ]
    if "check" in functions(tree) and len(functions(tree)["check"].args.args) == 1:
        calls.append(f"check({function})")
    running = (node for node in tree.body if not isinstance(node, ast.FunctionDef | ast.ClassDef))
    asserts = any(isinstance(node, ast.Assert) for statement in running for node in ast.walk(statement))
    return "\n".join([gold, *calls]) if calls or asserts else None


@lru_cache(maxsize=4096)
def _behaviour(answer: str, prompt: CodePrompt) -> tuple[str | None, ...]:
    return tuple(sandbox.run(_runnable(answer, prompt), [example.call for example in prompt.examples]))


@lru_cache(maxsize=1024)
def _expected(prompt: CodePrompt) -> tuple[str | None, ...]:
    return tuple(sandbox.run("", [example.expected or "raise" for example in prompt.examples]))


@lru_cache(maxsize=4096)
def _passes(answer: str, gold: str, prompt: CodePrompt) -> bool:
    if (tests := _tests(gold, _entry(answer, prompt))) is None:
        return False
    # The tests get a copy of the names, so that their `check` does not replace a helper of the answer's.
    step = f"exec({tests!r}, dict(globals(), __name__='__main__'))"
    return sandbox.run(_runnable(answer, prompt), [step], cpu_seconds=TEST_SECONDS) != [None]
