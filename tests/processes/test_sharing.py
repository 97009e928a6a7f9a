"""Nothing private reaches a file that is meant to be shared. Every key here is made up."""

from support.commands import SEGFAULT

SHARED = ("issue.md", "report.html", "test_repro.py")
KEYS = [f"madeup{number}Key77120aa" for number in range(3)]


def test_no_key_of_the_script_its_arguments_or_its_environment_is_shared(place):
    place.environment["HUB_TOKEN"] = KEYS[0]
    place.write(f"""
        import os, sys
        api_key = {KEYS[1]!r}
        raise RuntimeError(f"BOOM {{os.environ['HUB_TOKEN']}} {{api_key}} {{sys.argv[2]}}")
    """)
    done = place.reduce("-s", "BOOM", "--", "--token", KEYS[2])
    assert "madeup" not in "".join(map(place.read, SHARED)) + place.repro + str(place.result["signature"])
    assert "BOOM MASKED" in done.stdout


def test_the_input_is_in_no_shared_file(place):
    place.write(f"customer = 'Unreleased product'\n{SEGFAULT}")
    place.reduce()
    assert "Unreleased" not in "".join(map(place.read, SHARED))


def test_a_script_that_needs_its_key_is_shared_masked_and_not_called_run(place):
    place.write(f"import ctypes\ndef log_in(token):\n    token == {KEYS[0]!r} and ctypes.string_at(0)", "site/hub.py")
    place.environment["PYTHONPATH"] = str(place.folder / "site")
    place.write(f"import hub\nhub.log_in(token={KEYS[0]!r})")
    assert "credential" in place.reduce().stderr
    assert KEYS[0] in place.repro
    for name in SHARED:
        assert "madeup" not in place.read(name)
        assert "not in this form" in place.read(name) or "not run in that form" in place.read(name)


def test_a_batch_shares_no_key(place):
    place.write(f"api_key = {KEYS[0]!r}\nraise RuntimeError(api_key)", "fuzz/a.py")
    place.write(SEGFAULT, "fuzz/b.py")
    place.reduce("--check", given="fuzz")
    assert "madeup" not in place.read("index.html") + str(place.read("summary.json"))
