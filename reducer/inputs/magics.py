"""IPython's additions to Python, as the Python that does the same to the script.

Lines keep their numbers, so that a later error names the right one.
"""

from __future__ import annotations

import ast
import re
import shlex

from strategies.core.syntax import callee, find, string

_MAGIC = re.compile(r"(?P<indent>\s*)(?:[\w, ]+=\s*)?(?:%(?P<name>%?\w+)|!(?!=))\s*(?P<rest>.*)")
_WITHOUT_SIGN = re.compile(r"(\s*)((?:pip|conda|mamba|cd|ls|pwd|mkdir|matplotlib|load_ext)(?:\s+[^\s=(].*)?)")
_HELP = re.compile(r"\s*(\?\??[\w.]+|[\w.]+\?\??)\s*")
_CELL_MAGIC = re.compile(r"\s*%%(\w+) *(.*)\n?")
_RUN_THEIR_CODE = ("time", "timeit", "prun", "capture")
_WRITING = ("writefile", "file")
_OPTIONS = re.compile(r"^(-[nrpls] ?\w+\s+|-\w\s+)*")
_SETTING = re.compile(r"(\w+)(?:\s*=\s*|\s+)(.*)")
_EXPANDED = re.compile(r"\{([^{}]+)\}|\$(\w+)")  # IPython puts the values of these in a magic's arguments


class NeedsIPythonError(Exception):
    def __init__(self, line: int, what: str) -> None:
        super().__init__(f"{what} works only in IPython. Write out what it does as plain Python.")
        self.line = line


def foreign(cell: str) -> str | None:
    """The magic, such as `bash`, that makes a whole cell something that a script does without."""
    magic = _CELL_MAGIC.match(cell)
    return magic[1] if magic and magic[1] not in (*_RUN_THEIR_CODE, *_WRITING) else None


def as_cell(cell: str) -> str:
    """For what has its meaning only in a notebook: a cell that writes a file, and magics without their sign."""
    magic = _CELL_MAGIC.match(cell)
    if magic and magic[1] in _WRITING and (words := magic[2].split()):
        mode = "a" if {"-a", "--append"} & set(words) else "w"
        content = cell[magic.end() :].removesuffix("\n") + "\n"
        return f"import os\nwith open({_path(words[-1])}, {mode!r}) as file:\n    file.write({content!r})\n"
    return f"%{cell}" if "\n" not in cell.strip() and re.match(r"(cd|ls|pwd)( +[^ =(]|$)", cell) else cell


def as_python(text: str) -> str:
    """Only a line that Python rejects is rewritten: inside a string or brackets, `%` and `!` mean what they say."""
    lines = text.split("\n")
    while True:
        try:
            tree = ast.parse("\n".join(lines))
        except SyntaxError as error:
            index = min(error.lineno or 1, len(lines)) - 1
            replacement = _in_place_of(lines[index], index + 1)
            if replacement is None or (replacement.strip() in ("", "pass") and _is_needed(lines, index)):
                raise
            last = index
            while lines[last].endswith("\\") and last + 1 < len(lines):
                last += 1
            lines[index : last + 1] = [replacement] + [""] * (last - index)
            continue
        if "get_ipython" not in text or not _respell_shell_call(tree, lines):
            return "\n".join(lines)


def _respell_shell_call(tree: ast.Module, lines: list[str]) -> bool:
    """An exported notebook has its magics as calls of `get_ipython()`. Writes the first as the magic that it was."""
    imported = {alias.name for alias in find(tree, ast.alias)}
    guarded = {call for attempt in find(tree, ast.Try) for call in find(attempt, ast.Call)}
    for statement in find(tree, ast.Expr):
        call = statement.value
        if isinstance(call, ast.Call) and callee(getattr(call.func, "value", None)) == "get_ipython":
            words = [string(each) for each in call.args]
            if call not in guarded and None not in words and (magic := _as_magic(callee(call), list(map(str, words)))):
                margin = lines[statement.lineno - 1][: statement.col_offset]
                first, last = statement.lineno - 1, statement.end_lineno or statement.lineno
                lines[first:last] = [margin + line for line in magic.split("\n")] + [""] * (last - first - 1)
                return True
    for call in find(tree, ast.Call):
        if isinstance(call.func, ast.Name) and call.func.id == "get_ipython":
            is_asked_for = any("get_ipython" in ast.unparse(each.test) for each in find(tree, ast.If))
            if call not in guarded and "get_ipython" not in imported and not is_asked_for:
                raise NeedsIPythonError(call.lineno, "This use of get_ipython()")
    return False


def _as_magic(method: str, words: list[str]) -> str:
    if method == "system":
        return "!true"
    if method in ("run_line_magic", "magic"):
        return "%" + " ".join(words).lstrip("%")
    if method == "run_cell_magic" and len(words) == 3:
        cell = f"%%{words[0]} {words[1]}\n{words[2]}"
        return "pass" if foreign(cell) else as_cell(cell)
    return ""


def _is_needed(lines: list[str], index: int) -> bool:
    """Whether a line assigns a name that later ones use. Dropping it would turn a typo into another failure."""
    assigned = re.match(r"\s*(\w+)\s*=", lines[index])
    return bool(assigned and re.search(rf"\b{assigned[1]}\b", "\n".join(lines[index + 1 :])))


def _in_place_of(line: str, number: int) -> str | None:
    """None for a line that is no magic."""
    if _HELP.fullmatch(line):
        return ""
    if bare := _WITHOUT_SIGN.fullmatch(line):
        line = f"{bare[1]}%{bare[2]}"
    magic = _MAGIC.fullmatch(line)
    if magic is None:
        return None
    indent, name, rest = magic["indent"], magic["name"], magic["rest"].strip()
    if name in ("env", "set_env") and (setting := _SETTING.fullmatch(rest)):
        return f"{indent}import os; os.environ[{setting[1]!r}] = {setting[2]!r}"
    if name == "cd":
        folder = _path(_OPTIONS.sub("", rest) or "~")
        # IPython goes on where the folder is missing, and imports from wherever it is.
        return f"{indent}import os, sys; os.chdir({folder} if os.path.isdir({folder}) else '.'); sys.path.insert(0, '')"
    if name in ("run", "load", "store"):
        raise NeedsIPythonError(number, f"%{name}")
    if name in _RUN_THEIR_CODE and rest:
        return line[: magic.start("name") - 1] + _OPTIONS.sub("", rest)
    return f"{indent}pass" if indent else ""


def _path(argument: str) -> str:
    """An expression for it."""
    if argument[0] in "'\"" and argument[-1] == argument[0]:
        argument = shlex.split(argument)[0]
    if _EXPANDED.search(argument):
        return "f" + repr(_EXPANDED.sub(lambda match: f"{{{match[1] or match[2]}}}", argument))
    return f"os.path.expanduser({argument!r})" if argument.startswith("~") else repr(argument)
