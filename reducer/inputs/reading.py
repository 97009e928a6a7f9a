"""Read a script as people really save it."""

from __future__ import annotations

import ast
import codecs
import hashlib
import io
import re
import textwrap
import tokenize
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from loguru import logger

from reducer.errors import BadInputError
from reducer.inputs import drivers

MOST_BYTES = 4 << 20  # 2,000 bindings take 80 kB
MOST_NESTING = 400  # levels of syntax; Python's own parser stops at 200 brackets
_PICKLES = (".pth", ".pt", ".pkl", ".pickle")
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_CODING_LINE = re.compile(r"\A((?:[^\n]*\n)??)[ \t\f]*#[^\n]*coding[:=][^\n]*")
_FENCE = re.compile(r"(?m)^\s*(```|~~~)")


@dataclass(frozen=True)
class Input:
    path: Path
    text: str  # valid Python, with "\n" for line ends, to be saved as UTF-8
    digest: str  # of the file as it is

    @property
    def script_name(self) -> str:
        """Never the name of a model file, which lies beside its driver."""
        return self.path.name if self.path.suffix == ".py" else "repro.py"


def read(path: Path, target: str = "llvm") -> Input:
    try:
        if not path.is_file():
            raise BadInputError(f"{path}: {'not a regular file' if path.exists() else 'no such file'}.")
        if path.suffix.lower() in _PICKLES:
            raise BadInputError(
                f"{path}: this is a pickle, and loading one runs code. Export the model as .onnx or .pt2."
            )
        if path.suffix.lower() in drivers.MODEL_SUFFIXES:
            return Input(path.absolute(), drivers.for_model(path, target), digest(path))
        if (size := path.stat().st_size) > MOST_BYTES:
            raise BadInputError(
                f"{path}: {size / 2**20:.1f} MB is above the limit of {MOST_BYTES >> 20} MB for a script. "
                "Move its data to a file beside it."
            )
        text = _script(path, decode(path, path.read_bytes()))
        return Input(path.absolute(), drivers.for_module(text, target) or text, digest(path))
    except OSError as error:
        raise BadInputError(f"{path}: cannot be read: {error.strerror}.") from error


def digest(path: Path) -> str:
    summed = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            summed.update(block)
    return summed.hexdigest()


def decode(path: Path, data: bytes) -> str:
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), None)
    if encoding is None and len(data) > 1 and not (data[0] and data[1]):
        encoding = "utf-16-le" if data[0] else "utf-16-be"
    try:
        text = data.decode(encoding or tokenize.detect_encoding(io.BytesIO(data).readline)[0])
    except (UnicodeError, SyntaxError, LookupError):
        text = data.decode("cp1252", errors="replace")
        if "\0" not in text and "\ufffd" not in text:
            logger.warning(f"{path} is not UTF-8 and names no encoding that fits; reading it as Windows-1252.")
    if "\0" in text or (text.count("\ufffd") > 2 and "\ufffd".encode() not in data):
        raise BadInputError(f"{path}: this is a binary file. Give a Python script, or a .onnx or .pt2 model.")
    return _CODING_LINE.sub(r"\1", re.sub(r"\r+\n|\r", "\n", text.lstrip("\ufeff").rstrip("\x1a")))


def _script(path: Path, text: str) -> str:
    is_report = path.suffix.lower() in (".md", ".markdown")
    if not is_report:
        try:
            return _valid(path, text)
        except BadInputError:
            if not _FENCE.search(text):
                raise
    blocks = list(_python_blocks(text))
    if not blocks:
        raise BadInputError(f"{path}: this Markdown file has no fenced Python block.")
    chosen = next((block for block in blocks if re.search(r"(import|from) .*tvm", block)), blocks[0])
    if len(blocks) > 1:
        line = len(chosen) - len(chosen.lstrip("\n")) + 1
        logger.info(f"{path} has {len(blocks)} Python blocks; using the one at line {line}.")
    return _valid(path, chosen).lstrip("\n")


def _python_blocks(text: str) -> Iterator[str]:
    """Each is padded, so that an error in it has its line in the file."""
    from markdown_it import MarkdownIt

    for token in MarkdownIt().parse(text):
        language = token.info.lower().partition(" ")[0]
        is_python = language in ("python", "py", "python3") or (not language and "import " in token.content)
        if token.type == "fence" and token.map and is_python and "Traceback (most" not in token.content:
            yield "\n" * (token.map[0] + 1) + token.content


def _valid(path: Path, text: str) -> str:
    """The text itself or, where only pasting broke it, the text repaired."""
    if not text.strip():
        raise BadInputError(f"{path}: the file is empty.")
    errors = []
    for repaired in (text, textwrap.dedent(text), textwrap.dedent(text.replace("\xa0", " ").expandtabs(4))):
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                if _depth(ast.parse(repaired)) > MOST_NESTING:
                    raise RecursionError
                compile(repaired, path.name, "exec", dont_inherit=True)
            return repaired
        except SyntaxError as error:
            errors.append(error)
        except (RecursionError, MemoryError) as error:
            raise BadInputError(f"{path}: nested more than {MOST_NESTING} levels deep, which is the limit.") from error
    last = max(errors, key=lambda error: error.lineno or 0)
    indented = sum(line[:1].isspace() for line in textwrap.dedent(text).splitlines() if line.strip())
    if "expected an indented block" in last.msg and indented * 10 < text.count("\n"):
        raise BadInputError(
            f"{path}, line {last.lineno}: the script has lost its indentation, as happens in email. "
            "Ask for it as an attachment, or indent it again."
        )
    raise BadInputError(f"{path}, line {last.lineno}: syntax error: {last.msg}.")


def _depth(tree: ast.AST) -> int:
    depth, level = 0, [tree]
    while level:
        depth, level = depth + 1, [child for node in level for child in ast.iter_child_nodes(node)]
    return depth
