"""Find the credentials in a string that the failure needs, and that would otherwise be shown as it is.

detect-secrets decides what is one. It reads lines of the form `name = "value"`, so each string comes with its name.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

_LONGEST = 4000  # a longer string is data
_SHORTEST_RANDOM = 20
_USER_OR_QUERY = re.compile(r"://([^/\s]*)@|://[^\s?#]*[?#](\S+)")
_SETTING = re.compile(r"""(?<![\w-])([\w-]{3,60})['"]?[ \t]*[=:][ \t]*['"]?([^\s'";&,=][^\s'";&,]{3,400})""")
# What the library has no rule for: Hugging Face's and Google's keys, and a name that says only "token" or "key".
_MORE_FORMS = re.compile(r"\b(?:hf_|AIza|sk-|github_pat_)(?=[\w-]*[A-Z0-9])[\w-]{16,}|(?<=Bearer )[\w.~+/=-]{12,}")
_KEY_BLOCK = re.compile(r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----(.*?)(?:-----END|$)")
_MAY_HOLD_ONE = re.compile(r"(?i)(token|key|auth|credentials?|(\b|_)pat)$")
_RANDOM_RUN = re.compile(r"(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{12,}")
_HOLDS_A_DIGEST = re.compile(r"(?i)sha|hash|commit|revision|md5|checksum|digest|_id$")


def credentials_in(name: str, value: str) -> set[str]:
    found = {part for parts in _USER_OR_QUERY.findall(value) for part in parts if part}
    found.update(_MORE_FORMS.findall(value), _KEY_BLOCK.findall(value))
    if len(value) <= _LONGEST:
        for key, setting in [(name, value), *_SETTING.findall(value)]:
            found.update(_by_library(key.replace("-", "_"), setting))
            if _MAY_HOLD_ONE.search(key) and _RANDOM_RUN.search(setting):
                found.add(setting)
    return found


def is_password(name: str, value: str) -> bool:
    """Return whether a value's name says that it is secret. A path is not, though a shell calls one `PWD`."""
    from detect_secrets.plugins.keyword import KeywordDetector

    is_setting = value.lower() in ("true", "false", "none") or value.startswith("/")
    return not is_setting and any(KeywordDetector().analyze_string(f'{name} = "x0"'))


def _by_library(name: str, value: str) -> Iterator[str]:
    """Call its detectors directly, so that it never asks a service whether a key is live."""
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class
    from detect_secrets.filters import heuristic
    from detect_secrets.plugins.base import RegexBasedDetector
    from detect_secrets.plugins.high_entropy_strings import Base64HighEntropyString, HexHighEntropyString

    if heuristic.is_templated_secret(value) or heuristic.is_prefixed_with_dollar_sign(value):
        return
    if is_password(name, value):
        yield value
    kinds: Iterable[type] = get_mapping_from_secret_type_to_class().values()
    for kind in kinds:
        if issubclass(kind, RegexBasedDetector) and kind.__name__ not in ("IPPublicDetector", "PrivateKeyDetector"):
            for match in (match for pattern in kind().denylist for match in pattern.finditer(value)):
                # A rule's group is the password of an address, or else only the prefix of a token.
                yield match[1] if "://" in match[0] and match.lastindex == 1 else match[0]
    if not _HOLDS_A_DIGEST.search(name) and not heuristic.is_sequential_string(value) and _RANDOM_RUN.search(value):
        for detector in (Base64HighEntropyString(), HexHighEntropyString()):
            is_of_its_kind = len(value) >= _SHORTEST_RANDOM and set(value) <= set(detector.charset)
            if is_of_its_kind and detector.calculate_shannon_entropy(value) > detector.entropy_limit:
                yield value
