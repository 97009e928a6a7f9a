"""Templates, and the filters that keep text from a script or an error message from becoming markup."""

from __future__ import annotations

import itertools
import re

import jinja2
from markupsafe import Markup

# GitHub makes mentions, references, links and emoji of these after it has parsed the text, so only a code span helps.
LINKED = re.compile(r"(?i)[@#]|://|www\.|mailto:|xmpp:|gh-\d|:[\w+-]+:")
_INLINE_MARKUP = re.compile(r"[<>|*\[\\&~$`]|(?<![^\W_])_|_(?![^\W_])")
_BLOCK_MARKUP = re.compile(r"^(\d+(?=[.)])|(?=[-+=:]))(.)")
_CODE_SPAN = re.compile(r"(?<!`)(`+)(?!`)(.+?)(?<!`)\1(?!`)")


def _backticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def fenced(text: str, language: str = "text") -> str:
    fence = _backticks(text, 3)
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def code(text: str) -> str:
    text = " ".join(text.split())
    padding = " " * ("`" in text)
    return f"{_backticks(text, 1)}{padding}{text}{padding}{_backticks(text, 1)}" if text else ""


def in_table(written: str) -> str:
    """A table splits its rows at bars before it looks for code."""
    return written.replace("|", "\\|")


def cell(text: str) -> str:
    return in_table(code(text))


def _spans(sentence: str) -> list[tuple[str, bool]]:
    """Return each part of a sentence, on one line, and whether it is code.

    Our sentences put names in backticks. A name may hold backticks too, so no part is trusted to be our own words.
    """
    prose, *rest = _CODE_SPAN.split(" ".join(sentence.split()))
    parts = [(prose, False)]
    for name, prose in zip(rest[1::3], rest[2::3]):
        parts += [(name.strip(), True), (prose, False)]
    return [(part, is_code) for part, is_code in parts if part]


def markdown(sentence: str) -> str:
    """Write any sentence as one line that holds only text and code spans."""
    parts: list[tuple[str, bool]] = []
    for part, is_code in _spans(sentence):
        words = [part] if is_code else filter(None, re.split("( )", part))
        parts += [(word, is_code or bool(LINKED.search(word))) for word in words]
    written = ""
    # Two code spans that touch would be read as one, with a longer fence.
    for is_code, run in itertools.groupby(parts, key=lambda each: each[1]):
        text = "".join(part for part, _ in run)
        written += code(text) if is_code else _INLINE_MARKUP.sub(r"\\\g<0>", text)
    return _BLOCK_MARKUP.sub(r"\1\\\2", written.strip())


def html(sentence: str) -> Markup:
    return Markup().join(Markup("<code>%s</code>") % part if is_code else part for part, is_code in _spans(sentence))


_environment = jinja2.Environment(
    loader=jinja2.PackageLoader("reducer.report"),
    autoescape=jinja2.select_autoescape(["html.j2"]),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_environment.filters.update(
    fenced=fenced, code=code, cell=cell, in_table=in_table, literal=repr, markdown=markdown, html=html
)


def render(template: str, **values: object) -> str:
    return _environment.get_template(f"{template}.j2").render(values)
