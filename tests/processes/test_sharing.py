"""Nothing private reaches a file that is meant to be shared. Every key here is made up."""

import random
import string
import sys

import pytest
from support.commands import SEGFAULT

SHARED = ("issue.md", "report.html", "test_repro.py")
KEYS = [f"madeup{number}Key77120aa" for number in range(3)]
# Each place in which a script can get a value: the expression that gives it, and the file that holds it, if one does.
PLACES = {
    "literal": ("{value!r}", "", ""),
    "bytes": ("b{value!r}.decode()", "", ""),
    "default": ("(lambda colour={value!r}: colour)()", "", ""),
    "address": ("'https://bob:{value}@models.invalid/m?colour={value}'", "", ""),
    "variable": ("os.environ['COLOUR']", "", ""),
    "variable of a library": ("__import__('shades').read('SHADE')", "", ""),
    "argument": ("sys.argv[1]", "", ""),
    "option": ("sys.argv[2].partition('=')[2]", "", ""),
    "file": ("open('notes.txt').read().split()[1]", "notes.txt", "colour {value}\n"),
    "far file": ("open(os.path.expanduser('~/.colours')).read()", "../home/.colours", "{value}"),
    "module": ("palette.COLOUR", "palette.py", "COLOUR = {value!r}"),
    "package": ("settings.COLOUR", "settings/__init__.py", "COLOUR = {value!r}"),
    "installed module": ("shades.OWN", "../site/own.py", "OWN = {value!r}"),
    "file of an installed module": ("shades.READ", "../site/shades.txt", "{value}"),
}
SHADES = """
import os
from own import OWN
READ = open(os.path.join(os.path.dirname(__file__), "shades.txt")).read()
def read(name): return os.environ[name]
"""


def hide_values(place, seed, name="crash.py"):
    """Write a script whose failure prints a random value from every place. Returns the values, and its arguments."""
    draw = random.Random(seed)
    alphabets = [string.ascii_lowercase, string.ascii_letters + string.digits, string.digits]
    values = {each: "".join(draw.choices(draw.choice(alphabets), k=draw.randint(9, 14))) for each in PLACES}
    for each, (_, file, content) in PLACES.items():
        if file:
            beside = name.removesuffix("crash.py") if not file.startswith("..") else ""
            place.write(content.format(value=values[each]), beside + file)
    place.write(f"colour {values['file']}", "notes.txt")
    place.write(SHADES, "../site/shades.py")
    root = place.folder.parent
    place.environment |= {"HOME": str(root / "home"), "PYTHONPATH": str(root / "site")}
    place.environment |= {"COLOUR": values["variable"], "SHADE": values["variable of a library"]}
    reads = [expression.format(value=values[each]) for each, (expression, _, _) in PLACES.items()]
    draw.shuffle(reads)
    # The failure needs each value to be there, and prints it.
    place.write(
        f"import os, sys, palette, settings, shades\nvalues = [{', '.join(reads)}]\n"
        f"raise RuntimeError(f'BOOM {{len(set(values))}} of {{values}}')\n",
        name,
    )
    return values, ["-s", f"BOOM {len(PLACES)} of", "--", values["argument"], f"--colour={values['option']}"]


def shown(values, text):
    return [each for each, value in values.items() if value[:8] in text or value[-8:] in text]


@pytest.mark.parametrize("seed", range(3))
def test_no_value_from_any_place_is_shared(place, seed):
    values, arguments = hide_values(place, seed)
    place.reduce(*arguments, degraded=["copying the files that it needs"])
    assert "BOOM" in place.read("issue.md")
    assert shown(values, "".join(map(place.read, SHARED)) + place.repro) == []


@pytest.mark.parametrize("seed", range(3, 6))
def test_no_value_from_any_place_is_shared_by_a_batch_that_is_only_checked(place, seed):
    values, arguments = hide_values(place, seed, "fuzz/crash.py")
    place.write(f"raise ValueError({values['literal']!r})", "fuzz/skipped.py")
    place.reduce("--check", *arguments, given="fuzz")
    assert "BOOM" in place.read("index.html")
    assert shown(values, place.read("index.html") + str(place.read("summary.json"))) == []


def test_a_stand_in_takes_the_place_of_a_variable_and_of_an_argument(place):
    place.environment["HUB"] = f"https://bob:{KEYS[0]}@models.invalid/m"
    place.write("import ctypes, os, sys\nctypes.CDLL(os.environ['HUB'] + sys.argv[2])")
    place.reduce("-s", "MASKED|madeup.*madeup", "--", "--token", KEYS[1])
    assert "madeup" not in str([place.read(name) for name in (*SHARED, "repro.py", "result.json")])
    assert "not in this form" not in place.read("issue.md")


def test_the_input_is_in_no_shared_file(place):
    place.write(f"customer = 'Unreleased product'\n{SEGFAULT}")
    place.reduce()
    assert "Unreleased" not in "".join(map(place.read, SHARED))


def test_a_script_that_needs_its_key_is_shared_masked_and_its_test_still_runs(place):
    place.write(f"import ctypes\ndef log_in(token):\n    token == {KEYS[0]!r} and ctypes.string_at(0)", "site/hub.py")
    place.environment["PYTHONPATH"] = str(place.folder / "site")
    place.write(f"import hub\nhub.log_in(token={KEYS[0]!r})")
    assert "credential" in place.reduce().stderr
    assert KEYS[0] in place.repro
    assert "madeup" not in "".join(map(place.read, SHARED))
    assert "not in this form" in place.read("issue.md")
    assert "not in this form" in place.read("report.html")
    printed, _ = place.spawn(sys.executable, "-m", "pytest", "out/test_repro.py").communicate()
    assert "assert -11 == 0" in printed
