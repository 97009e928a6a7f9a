"""Templates, and the filters that keep text from a script or an error message from becoming markup."""

from __future__ import annotations

import re

import jinja2
from markupsafe import Markup


def _backticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def fenced(text: str, language: str = "text") -> str:
    fence = _backticks(text, 3)
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def code(text: str) -> str:
    text = " ".join(text.split())
    padding = " " * ("`" in text)
    return f"{_backticks(text, 1)}{padding}{text}{padding}{_backticks(text, 1)}" if text else ""


def cell(text: str) -> str:
    """A table splits its rows at bars before it looks for code."""
    return code(text).replace("|", "\\|")


def _spans(sentence: str) -> list[tuple[str, bool]]:
    """Our sentences put all that comes from a script in backticks. Each part, and whether it is such code."""
    return [(part, bool(index % 2)) for index, part in enumerate(sentence.split("`")) if part]


def markdown(sentence: str) -> str:
    return "".join(
        code(part) if is_code else re.sub(r"([<|*\[\\])", r"\\\1", part) for part, is_code in _spans(sentence)
    )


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
_environment.filters.update(fenced=fenced, code=code, cell=cell, literal=repr, markdown=markdown, html=html)


def render(template: str, **values: object) -> str:
    return _environment.get_template(f"{template}.j2").render(values)
