"""From bytes to text, and from text to valid Python."""

from __future__ import annotations

import ast
import contextlib
import re
import textwrap
import warnings
from pathlib import Path

import chardet

from reducer.errors import BadInputError
from reducer.inputs import magics, pastes

MOST_BYTES = 4 << 20  # 2,000 bindings take 80 kB
MOST_NESTING = 400  # levels of syntax; Python's own parser stops at 200 brackets
MOST_DOCUMENT_BYTES = 128 << 20  # of a notebook or an email, which may hold pictures beside its script
_ERAS = chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_ISO
# Code in plain ASCII can look like the escapes of the first two, and a short text in Windows-1252 like the others.
_EXCLUDED = ["utf-7", "hz", *(f"iso8859-{part}" for part in (2, 3, 4, 10, 13, 14, 16))]
_NO_CHARACTER = re.compile("[\0\ud800-\udfff]")  # JSON can spell these
_CODING_LINE = re.compile(r"\A((?:[^\n]*\n)??)[ \t\f]*#[^\n]*coding[:=][^\n]*")


def load(path: Path) -> str:
    """The text of a script or a report."""
    require_small(path, path.stat().st_size)
    return decode(path, path.read_bytes())


def document(path: Path) -> bytes:
    """Return the content of a notebook or an email."""
    if (size := path.stat().st_size) > MOST_DOCUMENT_BYTES:
        raise BadInputError(
            f"{path}: {size / 2**20:.1f} MB is above the limit of {MOST_DOCUMENT_BYTES >> 20} MB for a notebook or an "
            "email. Clear its outputs, or save its code as a .py file."
        )
    return path.read_bytes()


def require_small(path: Path, size: int) -> None:
    if size > MOST_BYTES:
        raise BadInputError(
            f"{path}: {size / 2**20:.1f} MB is above the limit of {MOST_BYTES >> 20} MB for a script. "
            "Move its data to a file beside it."
        )


def decode(path: Path, data: bytes) -> str:
    found = chardet.detect(data, encoding_era=_ERAS, exclude_encodings=_EXCLUDED, max_bytes=len(data) + 1)
    with contextlib.suppress(UnicodeDecodeError):
        decoded = data.decode(found["encoding"] or "utf-8")  # it names none for ASCII with a terminal's colours
        if "\0" not in decoded:
            return tidy(decoded)
    raise BadInputError(
        f"{path}: this is a binary file, or text in an unusual encoding. "
        "Give a script, a notebook or a report as UTF-8, or a .onnx or .pt2 model."
    )


def tidy(text: str) -> str:
    """With plain line ends, and without the marks of an encoding that it no longer has."""
    return _CODING_LINE.sub(r"\1", re.sub(r"\r+\n|\r", "\n", text.lstrip("\ufeff").rstrip("\x1a")))


def as_python(where: Path | str, text: str) -> str:
    """The text itself or, where only pasting broke it, the text repaired. Lines keep their numbers."""
    if stray := _NO_CHARACTER.search(text):
        line = text.count("\n", 0, stray.start()) + 1
        raise BadInputError(f"{where}, line {line}: {stray[0]!a} is no character that Python source can hold.")
    code = pastes.without_prompts(text) if pastes.is_session(text) else text
    errors = []
    for spaced in (code, textwrap.dedent(code), textwrap.dedent(code.replace("\xa0", " ").expandtabs(4))):
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                repaired = magics.as_python(spaced)
                if _depth(ast.parse(repaired)) > MOST_NESTING:
                    raise RecursionError
                compile(repaired, "<input>", "exec", dont_inherit=True)
            return repaired
        except magics.NeedsIPythonError as error:
            raise BadInputError(f"{where}, line {error.line}: {error}") from error
        except SyntaxError as error:
            errors.append(error)
        except (RecursionError, MemoryError) as error:
            raise BadInputError(f"{where}: nested more than {MOST_NESTING} levels deep, which is the limit.") from error
    furthest = max(errors, key=lambda error: error.lineno or 0)
    indented = sum(line[:1].isspace() for line in textwrap.dedent(code).splitlines() if line.strip())
    if "expected an indented block" in furthest.msg and indented * 10 < code.count("\n"):
        raise BadInputError(
            f"{where}, line {furthest.lineno}: the script has lost its indentation, as happens in email. "
            "Ask for it as an attachment, or indent it again."
        )
    raise BadInputError(f"{where}, line {furthest.lineno}: syntax error: {furthest.msg}.")


def joined(pieces: list[str]) -> str:
    """One script from valid pieces, each of which may begin with its own `from __future__` line."""
    future = re.compile(r"(?m)^from __future__ import [\w, ]+\n")
    pieces = [piece.strip("\n") + "\n" for piece in pieces if piece.strip()]
    if len(pieces) == 1:
        return pieces[0]
    first_lines = dict.fromkeys(line for piece in pieces for line in future.findall(piece))
    return "".join(first_lines) + "\n".join(future.sub("", piece) for piece in pieces)


def _depth(tree: ast.AST) -> int:
    depth, level = 0, [tree]
    while level:
        depth, level = depth + 1, [child for node in level for child in ast.iter_child_nodes(node)]
    return depth
