"""Choose, among the code blocks of a Markdown report, those that make up its script."""

from __future__ import annotations

import ast
import builtins
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from loguru import logger

from reducer.errors import BadInputError
from reducer.inputs import pastes, prose, text
from strategies.core.syntax import find, writes

_LANGUAGES = ("python", "py", "python3", "py3", "pycon", "ipython", "ipython3")
_UNLABELLED = ("", "text", "txt", "console")
_IMPORTS_TVM = re.compile(r"(?m)^(\W*|In .*)(import|from) .*tvm")
_OTHER_SECTION = re.compile(r"(?i)\b(expected|actual|output|environment|workaround|fix|cause|analysis|logs?)\b")
_OTHER_VERSION = re.compile(r"(?i)\b(work ?around|instead|prints|output is)\b[^.]*[.:]?\s*$")


@dataclass(frozen=True)
class _Block:
    line: int
    content: str
    heading: str
    introduction: str  # the paragraph before it

    def code(self, path: Path) -> str:
        return text.as_python(path, "\n" * (self.line - 1) + self.content)


def script_in(path: Path, report: str) -> str | None:
    """The first block that imports TVM, with the blocks that it needs and those that carry on from it."""
    blocks = list(_python_blocks(report))
    if not blocks:
        return None
    main = next((block for block in blocks if _IMPORTS_TVM.search(block.content)), blocks[0])
    codes = {main: main.code(path)}
    for block in blocks:
        if block is not main and not _is_an_aside(block, main):
            try:
                codes[block] = block.code(path)
            except BadInputError:
                if block.line > main.line and "..." not in block.content:  # a sketch is not meant to run
                    raise
    chosen = sorted(_connected(main, codes), key=lambda block: block.line)
    if len(blocks) > 1:
        lines = ", ".join(str(block.line) for block in chosen)
        logger.info(f"{path} has {len(blocks)} Python blocks; using the code at line {lines}.")
    return text.joined([codes[block] for block in chosen])


def _python_blocks(report: str) -> Iterator[_Block]:
    from markdown_it import MarkdownIt

    heading = introduction = ""
    tokens = MarkdownIt().parse(report)
    for index, token in enumerate(tokens):
        if token.type == "inline":
            introduction = token.content
            if tokens[index - 1].type == "heading_open":
                heading = token.content
        elif token.type == "fence" and token.map and _is_python(token.info, token.content):
            yield _Block(token.map[0] + 2, token.content, heading, introduction)


def _is_python(label: str, content: str) -> bool:
    """Tracebacks and logs are often labelled as Python, and scripts often have no label."""
    language = "".join(label.lower().split()[:1])
    if language not in (*_LANGUAGES, *_UNLABELLED):
        return False
    if pastes.is_session(content):
        return True
    if re.search(r"(?m)^\s*Traceback \(most", content):
        return False
    lines = [line for line in content.splitlines() if line.strip() and not line.lstrip().startswith(("#", "!"))]
    if language in _LANGUAGES:
        return any(map(prose.looks_like_code, lines))
    is_command = bool(lines) and bool(re.match(r"\s*[A-Z_]+=\S* +\w", lines[0]))
    return bool(lines) and prose.looks_like_code(lines[0]) and not is_command


def _is_an_aside(block: _Block, main: _Block) -> bool:
    in_other_section = block.heading != main.heading and _OTHER_SECTION.search(block.heading)
    return bool(in_other_section or _OTHER_VERSION.search(block.introduction))


def _connected(main: _Block, codes: dict[_Block, str]) -> set[_Block]:
    trees = {block: ast.parse(code) for block, code in codes.items()}
    defines = {block: _defined(tree) for block, tree in trees.items()}
    lacks = {block: _lacking(tree) for block, tree in trees.items()}
    chosen = {main}
    while True:
        defined = {name for block in chosen for name in defines[block]}
        lacking = {name for block in chosen for name in lacks[block]} - defined
        for block in codes:
            if block in chosen:
                continue
            if block.line < main.line:
                belongs = not lacks[block]  # a model's definition, or a setting
            else:
                belongs = bool(lacks[block] & defined) and not _only_redefines(trees[block], defined)
            if belongs or defines[block] & lacking:
                chosen.add(block)
                break
        else:
            return chosen


def _only_redefines(tree: ast.Module, defined: set[str]) -> bool:
    """As a module does that TVM printed after a pass."""
    return all(isinstance(each, ast.ClassDef | ast.FunctionDef) and each.name in defined for each in tree.body)


def _defined(tree: ast.AST) -> set[str]:
    names = set(writes(tree))
    names |= {alias.asname or alias.name.partition(".")[0] for alias in find(tree, ast.alias)}
    return names | {node.name for node in ast.walk(tree) if isinstance(node, ast.ClassDef | ast.FunctionDef)}


def _lacking(tree: ast.Module) -> set[str]:
    """The names that a block reads before it defines them, as `mod` in `mod = transform(mod)`."""
    known, lacking = set(dir(builtins)), set()
    for statement in tree.body:
        is_plain = isinstance(statement, ast.Assign) and not find(statement, ast.comprehension)
        own = {argument.arg for argument in find(statement, ast.arg)} | (set() if is_plain else _defined(statement))
        lacking |= {name.id for name in find(statement, ast.Name) if isinstance(name.ctx, ast.Load)} - known - own
        known |= _defined(statement)
    return lacking
