"""Scripts as they are really saved and started give the same result as a clean one."""

import textwrap

import pytest
from support.commands import NOISY_SEGFAULT, SEGFAULT, lines

ACCENTED = NOISY_SEGFAULT.replace("read(", "lüs(")
SAVED = {
    "bom crlf tabs.py": ACCENTED.replace("    ", "\t").replace("\n", "\r\n").encode("utf-8-sig"),
    "größe/coding.py": f"# coding: latin-1\n{ACCENTED}".encode("latin-1"),
    "utf16 without suffix": ACCENTED.encode("utf-16"),
    "pasted.py": textwrap.indent(ACCENTED, "  ").encode(),
    "report.md": f"### Steps\n```python{ACCENTED}```\n".encode(),
}


@pytest.mark.parametrize("name", SAVED)
def test_encodings_and_names(place, name):
    place.write(SAVED[name], name)
    place.reduce(given=name)
    assert lines(place.repro) == lines(SEGFAULT)


def test_arguments_reach_the_script(place):
    place.write("import ctypes, sys\nif sys.argv[1:] == ['--bad', '-o']:\n    ctypes.string_at(0)")
    place.reduce("--", "--bad", "-o")
    assert (lines(place.repro), place.result["arguments"]) == (lines(SEGFAULT), [])


def test_a_crash_in_a_thread(place):
    place.write("""
        import ctypes, threading
        def work():
            print("working")
            ctypes.string_at(0)
        worker = threading.Thread(target=work)
        worker.start()
        worker.join()
    """)
    place.reduce()
    assert lines(place.repro) == lines(SEGFAULT)


def test_an_exception_that_the_script_catches_and_prints(place):
    place.write("""
        import json
        print("unrelated")
        try:
            json.loads("{" * 2)
        except ValueError as error:
            print("failed:", error)
    """)
    place.reduce("-s", "Expecting property name")
    assert place.result["sizes"]["after"]["lines"] == 2
    assert "Expecting property name" in place.plain(place.repro).stderr


@pytest.mark.parametrize("path", ["'data/name'", "os.path.join(os.path.dirname(__file__), 'data', 'name')"])
def test_files_beside_the_script_are_found_and_delivered(place, path):
    place.write("string_at", "data/name")
    place.write("unused", "notes.txt")
    place.write(f"import ctypes, os\nprint(1)\ngetattr(ctypes, open({path}).read())(0)")
    place.reduce()
    assert (place.result["needs"], place.read("data/name")) == (["data"], "string_at")
    assert "print" not in place.repro


@pytest.mark.parametrize("name", ["reducer", "strategies", "events"])
def test_a_sibling_module_is_inlined_even_if_it_shares_a_name_with_ours(place, name):
    place.write("import ctypes\nUNUSED = 1\ndef read():\n    ctypes.string_at(0)", f"case/{name}.py")
    place.write(f"import {name}\n{name}.read()", "case/crash.py")
    place.reduce(given="case/crash.py")
    assert lines(place.repro) == lines(SEGFAULT)


def test_a_setting_made_before_the_imports_is_honoured(place):
    place.write(
        "import ctypes, os\nMODE = os.getenv('MODE')\ndef run():\n    MODE and ctypes.string_at(0)", "site/lib.py"
    )
    place.environment["PYTHONPATH"] = str(place.folder / "site")
    place.write("import os\nos.environ['MODE'] = 'on'\nimport lib\nprint(1)\nlib.run()")
    place.reduce()
    assert lines(place.repro) == ["import os", 'os.environ["MODE"] = "on"', "import lib", "lib.run()"]
