"""Find the credentials that a script is given, so that their values can be masked wherever they show.

detect-secrets decides what is one. It reads lines of the form `name = "value"`, so every way in which a script gives a
value a name is first brought into that form.
"""

from __future__ import annotations

import ast
import dataclasses
import functools
import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import quote

from strategies.core.syntax import assigned_name, find, string, value_of

Item = TypeVar("Item")
MASK = "MASKED"
_FRAGMENT = 10  # characters; the search halves strings, and an error may cut one short
_SHORTEST, _LONGEST = 4, 400  # a longer string is data
_SETTING = re.compile(r"""(?<![\w-])([\w-]{3,60})['"]?[ \t]*[=:][ \t]*['"]?([^\s'";&,=][^\s'";&,]{3,400})""")
# What the library has no rule for: Hugging Face's and Google's keys, and a name that says only "token" or "key".
_MORE_FORMS = re.compile(r"\b(?:hf_|AIza|sk-|github_pat_)(?=[\w-]*[A-Z0-9])[\w-]{16,}|(?<=Bearer )[\w.~+/=-]{12,}")
_KEY_BLOCK = re.compile(r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----(.*?)(?:-----END|$)")
_MAY_HOLD_ONE = re.compile(r"(?i)(token|key|auth|credentials?|(\b|_)pat)$")
_RANDOM_RUN = re.compile(r"(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{12,}")
_HOLDS_A_DIGEST = re.compile(r"(?i)sha|hash|commit|revision|md5|checksum|digest|_id$")


@dataclass(frozen=True)
class Secrets:
    values: frozenset[str] = frozenset()

    @classmethod
    def among(cls, scripts: Sequence[str], arguments: Sequence[str], environment: Mapping[str, str]) -> Secrets:
        """All of the environment counts, since a library reads variables that the script never names."""
        trees = [ast.parse(script) for script in scripts]
        named = [pair for script, tree in zip(scripts, trees) for pair in _named_in_script(script, tree)]
        named += [*_named_in_arguments(arguments), *environment.items()]
        named += [pair for _, value in named for pair in _SETTING.findall(value)]
        found = {secret for name, value in set(named) for secret in _detected(name, value)}
        # A word that the script also uses as a name is in its code anyway, which masking would break.
        code = {name.id for tree in trees for name in find(tree, ast.Name)}
        return cls(frozenset(found - code))

    @functools.cached_property
    def _pattern(self) -> re.Pattern[str]:
        spellings = {each for value in self.values for each in (value, repr(value)[1:-1], quote(value, safe=""))}
        parts = {rf"(?<![^\W_]){re.escape(each)}(?![^\W_])" for each in spellings if len(each) < _FRAGMENT}
        for each in spellings:
            parts.update(re.escape(each[at : at + _FRAGMENT]) for at in range(len(each) - _FRAGMENT + 1))
        return re.compile(f"(?=({'|'.join(sorted(parts))}))")

    def masked(self, text: str) -> str:
        if not self.values:
            return text
        parts: list[str] = []
        shown_from = 0
        for match in self._pattern.finditer(text):
            if not parts or match.start() > shown_from:
                parts += [text[shown_from : match.start()], MASK]
            shown_from = max(shown_from, match.end(1))
        return "".join([*parts, text[shown_from:]])


def _named_in_script(script: str, tree: ast.Module) -> Iterator[tuple[str, str]]:
    """Each string with what names it. A string or a comment may hold settings of its own, so all are given."""
    names: dict[ast.AST | None, str] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign):
            names[node.value] = _last_name(node.targets[0])
        elif isinstance(node, ast.AnnAssign):
            names[value_of(node)] = assigned_name(node)
        elif isinstance(node, ast.keyword):
            names[node.value] = node.arg or ""
        elif isinstance(node, ast.Dict):
            names.update((value, string(key) or "") for key, value in zip(node.keys, node.values))
        elif isinstance(node, ast.arguments):
            names.update(zip(reversed(node.defaults), (each.arg for each in reversed(node.args))))
        elif isinstance(node, ast.Call) and len(node.args) == 2:  # as in `os.getenv(name, default)`
            names[node.args[1]] = string(node.args[0]) or ""
    for node in find(tree, ast.Constant):
        if value := string(node):
            yield names.get(node, ""), value
    for comment in re.findall(r"#.*", script):
        yield "", comment


def _last_name(target: ast.expr) -> str:
    if isinstance(target, ast.Subscript):
        return string(target.slice) or ""
    return str(getattr(target, "attr", None) or getattr(target, "id", ""))


def _named_in_arguments(arguments: Iterable[str]) -> Iterator[tuple[str, str]]:
    for before, argument in itertools.pairwise(["", *arguments]):
        yield before if before.startswith("-") else "", argument


@functools.lru_cache(maxsize=4096)
def _detected(name: str, value: str) -> frozenset[str]:
    found = {*_MORE_FORMS.findall(value), *(line for key in _KEY_BLOCK.findall(value) for line in key.split())}
    if _SHORTEST <= len(value) <= _LONGEST and not os.path.exists(value):
        name = name.replace("-", "_")
        found.update(_by_library(name, value))
        if _MAY_HOLD_ONE.search(name) and _RANDOM_RUN.search(value):
            found.add(value)
    return frozenset(each for each in found if len(each) >= _SHORTEST)


def _by_library(name: str, value: str) -> Iterator[str]:
    """Its detectors are called directly, so that it never asks a service whether a key is live."""
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class
    from detect_secrets.filters import heuristic
    from detect_secrets.plugins.base import RegexBasedDetector
    from detect_secrets.plugins.high_entropy_strings import Base64HighEntropyString, HexHighEntropyString
    from detect_secrets.plugins.keyword import KeywordDetector

    if heuristic.is_templated_secret(value) or heuristic.is_prefixed_with_dollar_sign(value):
        return
    if value.lower() not in ("true", "false", "none") and any(KeywordDetector().analyze_string(f'{name} = "x0"')):
        yield value
    kinds: Iterable[type] = get_mapping_from_secret_type_to_class().values()
    for kind in kinds:
        if issubclass(kind, RegexBasedDetector) and kind.__name__ not in ("IPPublicDetector", "PrivateKeyDetector"):
            for match in (match for pattern in kind().denylist for match in pattern.finditer(value)):
                # A rule's group is the password of an address, or else only the prefix of a token.
                yield match[1] if "://" in match[0] and match.lastindex == 1 else match[0]
    if not _HOLDS_A_DIGEST.search(name) and not heuristic.is_sequential_string(value) and _RANDOM_RUN.search(value):
        for detector in (Base64HighEntropyString(), HexHighEntropyString()):
            is_of_its_kind = len(value) >= 2 * _FRAGMENT and set(value) <= set(detector.charset)
            if is_of_its_kind and detector.calculate_shannon_entropy(value) > detector.entropy_limit:
                yield value


def with_texts(item: Item, change: Callable[[str], str]) -> Item:
    """A copy in which each string, however deep, has been changed. Keys stay as they are."""
    made: Any = item
    if type(item) is str:
        made = change(made)
    elif isinstance(item, list | tuple):
        made = type(item)(with_texts(each, change) for each in item)
    elif isinstance(item, dict):
        made = {key: with_texts(each, change) for key, each in item.items()}
    elif dataclasses.is_dataclass(item) and not isinstance(item, type):
        fields = {each.name: with_texts(getattr(item, each.name), change) for each in dataclasses.fields(item)}
        made = dataclasses.replace(item, **fields)
    result: Item = made
    return result
