"""Scripts as people save them."""

import ast
import textwrap
import zipfile

import pytest

from reducer import BadInputError
from reducer.inputs import reading

CLEAN = "import tvm\n\n\ndef größe():\n    return 'é'\n\n\ntvm.compile(größe())\n"
SAVED = {
    "bom.py": CLEAN.encode("utf-8-sig"),
    "crlf.py": CLEAN.replace("\n", "\r\n").encode(),
    "cr.py": CLEAN.replace("\n", "\r").encode(),
    "tabs.py": CLEAN.replace("    ", "\t").encode(),
    "coding.py": f"# -*- coding: latin-1 -*-\n{CLEAN}".encode("latin-1"),
    "windows.py": CLEAN.encode("cp1252"),
    "utf16.py": CLEAN.encode("utf-16"),
    "utf16-no-mark.py": CLEAN.encode("utf-16-be"),
    "pasted.py": textwrap.indent(CLEAN, "    ").encode(),
    "from-a-browser.py": CLEAN.replace("    ", "\xa0" * 4).encode(),
    "no suffix": CLEAN.encode(),
    "report.md": f"Run:\n```sh\npip list\n```\n1. Then\n   ```python\n{textwrap.indent(CLEAN, '   ')}   ```\n".encode(),
    "report.txt": f"It fails, see:\n\n```\n{CLEAN}```\n".encode(),
}


@pytest.mark.parametrize("name", SAVED)
def test_gives_the_same_program(tmp_path, name):
    (tmp_path / name).write_bytes(SAVED[name])
    text = reading.read(tmp_path / name).text
    assert ast.dump(ast.parse(text.encode())) == ast.dump(ast.parse(CLEAN))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.py", b"x = 1\ny = (\n", "line 2: syntax error"),
        ("a.py", CLEAN.replace("    ", "").encode(), "line 5: the script has lost its indentation"),
        ("a.md", b"Words\n\n```python\nimport tvm\nx = = 1\n```\n", "line 5: syntax error"),
        ("a.md", b"Only words\n", "no fenced Python block"),
        ("a.py", b" \n", "empty"),
        ("a.onnx", b"", "empty"),
        ("a.py", b"\x7fELF\x02\x01\x00\x00\x00\xff", "binary file"),
        ("model.pth", b"anything", "pickle"),
        ("a.pt2", b"PK\x03\x04 cut short", "not a valid model"),
        ("a.py", b"x = " + b"-" * 1000 + b"1", "nested more than 400"),
        ("a.py", b"#" * (5 << 20), "above the limit of 4 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(BadInputError, match=message):
        reading.read(tmp_path / name)


@pytest.mark.parametrize("entry", ["opaque_obj_0", "custom_obj_0"])
def test_an_exported_program_that_would_be_unpickled_is_refused(tmp_path, entry):
    with zipfile.ZipFile(tmp_path / "model.pt2", "w") as archive:
        archive.writestr(f"model/data/constants/{entry}", b"")
    with pytest.raises(BadInputError, match="pickled object"):
        reading.read(tmp_path / "model.pt2")
