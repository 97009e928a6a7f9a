"""Find the script in text that has no fences, such as a plain report or an email."""

from __future__ import annotations

import ast
import re
import warnings

from reducer.inputs import pastes

_OPENING = re.compile(
    r"(?P<margin>[> \t]*)(import [\w.]+( as \w+)?(\s*[,;#].*)?\s*$|from [\w.]+ import |"
    r"@\w+\.(ir_module|prim_func|function))"
)
_CODE = re.compile(
    r"""import \w|from [\w.]+ import |@\w|(def|class) \w+ ?[(:\[]|(for|if|while|with|try)\b.*[:(]\s*$|assert |del |"""
    r"""[\w.]+(, ?\w+)*(: \S+)? ?[-+*/]?=[^=]|[\w.]+[(\[]|%\w|\"\"\""""
)
_SENTENCE = re.compile(r".* [a-z]+[.:?!]\s*$")
_GOES_ON = re.compile(r"\s|#|$|(else|elif|except|finally)\b.*:")
_END = re.compile(
    r"(?i)\W*(traceback \(most|(actual|expected)( \w+)?\W*$|(output|environment|workaround|error( \w+)?)\W*$)|-- ?$"
)


def looks_like_code(line: str) -> bool:
    return bool(_CODE.match(line.strip()) or pastes.PROMPT.match(line))


def script_in(text: str) -> str | None:
    """The code from the first import on, with all else made blank. None where nothing opens a script."""
    lines = text.replace("\xa0", " ").split("\n")
    openings = [(index, found["margin"]) for index, line in enumerate(lines) if (found := _OPENING.match(line))]
    if not openings:
        return None
    start, margin = openings[0]
    if pastes.PROMPT.match(margin):
        return pastes.without_prompts(text)
    lines = [line.removeprefix(margin) if line.strip("> \t") else "" for line in lines]
    kept = [""] * start
    while (index := len(kept)) < len(lines) and not _END.match(lines[index]):
        kept += _statement_at(lines, index) or [""]
    return "\n".join(kept).rstrip() + "\n"


def _statement_at(lines: list[str], start: int) -> list[str]:
    """The lines of the statement that begins here; none for prose. Broken code is kept, to be reported as that."""
    first = lines[start]
    if _GOES_ON.match(first):
        return []
    ends = (end for end in range(start + 1, len(lines) + 1) if end == len(lines) or not _GOES_ON.match(lines[end]))
    for end in ends:
        piece = lines[start:end]
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                statements = ast.parse("\n".join(piece)).body
            return piece if any(map(_acts, statements)) else []
        except SyntaxError as error:
            is_unfinished = "never closed" in error.msg or "triple-quoted" in error.msg or _ends_in_decorator(piece)
            if not looks_like_code(first) or (_SENTENCE.match(first) and not "".join(piece[1:2]).startswith(" ")):
                return []
            if not is_unfinished:
                return piece
    return lines[start:]


def _ends_in_decorator(piece: list[str]) -> bool:
    return piece[0].startswith("@") and not any(re.match(r"(async def|def|class) ", line) for line in piece)


def _acts(statement: ast.stmt) -> bool:
    """`Thanks`, `OS: Linux` and `Ubuntu (x86)` are valid Python too."""
    if isinstance(statement, ast.AnnAssign):
        return statement.value is not None
    if not isinstance(statement, ast.Expr):
        return True
    calls = (node for node in ast.walk(statement) if isinstance(node, ast.Call))
    return any(not _is_aside(call) for call in calls)


def _is_aside(call: ast.Call) -> bool:
    """Words in brackets after a capitalised word."""
    is_word = isinstance(call.func, ast.Name) and call.func.id[0].isupper()
    return is_word and all(isinstance(argument, ast.Name | ast.Constant) for argument in call.args)
