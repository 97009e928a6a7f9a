"""Every key here is made up."""

import hashlib
import os
import random
import string
import sys
from pathlib import Path

import pytest
from support.sightings import error

from reducer.judging.likeness import Relation, is_same_failure
from reducer.privacy.literals import contents_of
from reducer.privacy.origins import Origins
from reducer.privacy.stand_ins import find_stand_ins
from reducer.privacy.vocabulary import vocabulary_of
from strategies.core.script import Script

KEY = "zq81madeupkey77120aa"


def origins(script="", arguments=()):
    return Origins(Path("crash.py"), script, arguments, vocabulary_of(sys.executable))


def showing(script):
    """The masker of a report whose failure needs every string of its script."""
    return origins(script).masker(script, contents_of(Script(script)).strings)


@pytest.mark.parametrize(
    ("line", "secret"),
    [
        ("load(token='{}')", "hf_" + "aB3" * 8),
        ("login('{}')", "ghp_" + "aB3" * 12),
        ("login('{}')", "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b"),
        ("os.environ['API_KEY'] = '{}'", "k3y" * 4),
        ("os.environ.setdefault('MY_SECRET_KEY', '{}')", KEY),
        ("hub_token: str = '{}'", KEY),
        ("def load(auth='{}'): pass", KEY),
        ("headers = {{'Authorization': 'Bearer {}'}}", KEY),
        ("get('https://me:{}@example.org/model')", "hunter2"),
        ("get('https://example.org/model?v=1&sig={}')", "plainlooking"),
        ("SETUP = 'export GITHUB_TOKEN={}'", KEY),
        ("connect('AccountName=x;AccountKey={};')", KEY),
        ("password = '{}'", "open sesame"),
        ("# password: {}", KEY),
    ],
)
def test_a_credential_that_the_failure_needs_is_masked_wherever_it_shows(line, secret):
    script = line.format(secret)
    masked, message = showing(script).masked([script, f"cannot log in with {secret}."])
    assert secret not in masked
    assert message == "cannot log in with MASKED."


@pytest.mark.parametrize("seed", range(40))
def test_a_value_from_outside_is_masked_whatever_it_looks_like(seed, tmp_path, monkeypatch):
    draw = random.Random(seed)
    alphabet = draw.choice([string.ascii_lowercase, string.digits, string.ascii_letters + string.digits + "!#%*"])
    values = ["".join(draw.choices(alphabet, k=draw.randint(9, 600 if seed % 8 == 0 else 30))) for _ in range(5)]
    monkeypatch.setenv("COLOUR", values[0])
    (tmp_path / "notes.json").write_text(f'{{"colour": "{values[1]}"}}')
    (tmp_path / "palette.py").write_text(f"COLOUR = {values[2]!r}")
    known = origins(f"colour = {values[3]!r}", [f"--colour={values[4]}"])
    known.add_files(tmp_path.iterdir())
    forms = [lambda v: v, lambda v: f"lib{v}.so", lambda v: v.upper(), lambda v: f"'{v[:8]}...'", lambda v: v[-9:]]
    for value in values:
        masked = known.masker().masked(f"cannot open {draw.choice(forms)(value)} here")
        assert masked in [f"cannot open {each} here" for each in ("MASKED", "MASKED.so", "'MASKED...'")]


def test_a_value_from_outside_is_masked_even_where_the_repro_needs_it(monkeypatch):
    monkeypatch.setenv("COLOUR", "plainlooking")
    repro = "paint('plainlooking', 'ownstring')"
    masker = origins(repro).masker(repro, {"plainlooking", "ownstring"})
    assert masker.masked(repro) == "paint('MASKED', 'ownstring')"


def test_a_password_in_the_environment_is_masked_even_where_its_words_are_public(monkeypatch):
    monkeypatch.setenv("HUB_PASSWORD", "purple")
    monkeypatch.setenv("PWD", "/usr/local")
    assert origins().masker().masked("purple is wrong in /usr/local") == "MASKED is wrong in /usr/local"


def test_a_string_that_was_not_shown_to_be_needed_is_masked():
    repro = "paint('ownstring')"
    assert origins(repro).masker(repro).masked(repro) == "paint('MASKED')"


def test_ordinary_code_and_names_stay_as_they_are(monkeypatch):
    script = """
names = ["cls_token", "pos_embed_layer1", "patch_embed.proj.weight"]
tokens, pad_token = split("the_quick_brown_fox"), "<|endoftext|>"
load("bert-base-uncased", revision="9f86d081884c7d659a2feaa0c55ad015a3bf4f1b", start_token="position_embedding_1")
config = {"tirx.s_tir.ldg32": True, "key": "layers.0.self_attn.k_proj", "pass": "BF16StorageLegalize"}
def myownkernel(): return 150528
"""
    monkeypatch.setenv("SETTINGS", "false float32 InjectPTXLDG32 Reshape vpdpbusd myownkernel 150528 2048")
    text = f"{script} {os.environ['SETTINGS']}"
    assert showing(script).masked(text) == text


def test_the_name_of_a_needed_file_is_no_key():
    name = "hf_bertBase3uncased9fp16xQ.bin"
    script = f"load({name!r})"
    assert showing(script).masked(name) != name
    assert origins(script).masker(script, {name}, [name]).masked(script) == script


def test_thousands_of_values_are_all_masked():
    hashes = [hashlib.sha256(bytes(number)).hexdigest() for number in range(3000)]
    assert set(origins(f"print({hashes})").masker().masked(hashes)) == {"MASKED"}


@pytest.mark.parametrize(
    ("first", "second", "is_same"),
    [
        ("https://bob:pw@models.invalid/m: cannot open", "MASKED: cannot open", True),
        ("libqzx.so: cannot open", "libMASKED2.so: cannot open", True),
        ("cannot find open sesame in the module", "cannot find MASKED in the module", True),
        ("cannot find qzx in the module", "cannot parse MASKED in the module", False),
        ("cannot find qzx in the module", "cannot find MASKED in the library", False),
        (f"{'word ' * 20}is not found", "MASKED is not allowed", False),
    ],
)
def test_a_message_that_only_echoes_a_stand_in_is_the_same_failure(first, second, is_same):
    assert is_same_failure(error(first), error(second), Relation.CANDIDATE) is is_same
    assert is_same_failure(error(second), error(first), Relation.CANDIDATE) is is_same


@pytest.mark.parametrize(
    ("values", "holds", "most", "by_value", "needed"),
    [
        (["llvm", "qzxa", "qzxb"], lambda new: True, 1, {"qzxa": "MASKED", "qzxb": "MASKED2"}, set()),
        (["qzxa", "qzxb"], lambda new: "qzxa" not in new, 9, {"qzxb": "MASKED"}, {"qzxa"}),
        (["qzxa qzxb"], lambda new: "qzxa" in new["qzxa qzxb"], 9, {"qzxa qzxb": "qzxa MASKED"}, {"qzxa MASKED"}),
        (["qzxa", "qzxb"], lambda new: False, 1, {}, set()),
    ],
)
def test_stand_ins(values, holds, most, by_value, needed):
    found = find_stand_ins(values, origins().private_words, holds, most)
    assert (found.by_value, found.needed) == (by_value, needed)
