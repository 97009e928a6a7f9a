"""Scripts as people save them."""

import ast
import json
import os
import random
import subprocess
import sys
import textwrap
import zipfile
from email.message import EmailMessage

import pytest

from reducer import BadInputError
from reducer.inputs import imports, reading, registry

CLEAN = "import tvm\n\n\ndef größe():\n    return 'é'\n\n\ntvm.compile(größe())\n"
IMPORT, FUNCTION, CALL = (part.strip() + "\n" for part in CLEAN.split("\n\n\n"))
SESSION = f">>> {IMPORT}>>> def größe():\n...     return 'é'\n...\n>>> {CALL}Segmentation fault\n... and so on\n"
SPLIT = f"""### Steps to reproduce
```
pip install apache-tvm && python -c "import tvm"
```
```python
{IMPORT}{FUNCTION}```
After the pass it is
```python
def größe():
    return 'printed'
```
Then:
```python
{CALL}```
Another script that fails:
```python
import tvm
tvm.build(None)
```
As a workaround:
```python
tvm.compile(None)
```
### Actual behavior
```python
Traceback (most recent call last):
    tvm.compile(größe())
```
```python
print(tvm.printed)
```
"""
PLAIN = f"""Hello,

import fails for me, as follows.

{IMPORT}
{FUNCTION}
Then I compile it (for the CPU):

{CALL}
tvm.compile(mod) is what crashes.
OS: Linux
Ubuntu (x86)
Thanks

Actual behavior

result = 3
"""


def notebook(*sources):
    cells = [{"cell_type": "markdown", "metadata": {}, "source": "Words"}]
    for source in sources:
        cells.append({"cell_type": "code", "execution_count": 1, "metadata": {}, "outputs": [], "source": source})
    return json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}).encode()


def mail(body, attachment=None):
    message = EmailMessage()
    message["Subject"] = "A crash"
    message.set_content(body, cte="quoted-printable")
    if attachment:
        message.add_attachment(attachment.encode(), "application", "octet-stream", filename="crash.py")
    return bytes(message)


SAVED = {
    "baltic.py": f"# coding: cp1257\n{CLEAN}".encode("cp1257"),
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
    "with-its-fence.py": f"```python\n{CLEAN}```\n".encode(),
    "cell.py": f"%%time\n!pip install apache-tvm \\\n  torch\n%matplotlib inline\n{CLEAN}tvm.compile?\n".encode(),
    "timed.py": CLEAN.replace("tvm.compile", "%timeit -n 3 tvm.compile").encode(),
    "session.py": f"Python 3.11.2 (main)\n{SESSION}".encode(),
    "session.md": f"See:\n```\n{SESSION}```\n".encode(),
    "session.txt": f"It fails:\n\n{SESSION}\nThanks\n".encode(),
    "ipython.py": f"In [1]: {IMPORT}\nIn [2]: def größe():\n   ...:     return 'é'\n\nIn [3]: {CALL}Out[3]: 1".encode(),
    "split.md": SPLIT.encode(),
    "defined-first.md": f"```python\nimport tvm\n```\n```py\n{FUNCTION}```\n```\n{CALL}```\n".encode(),
    "unfenced.txt": PLAIN.encode(),
    "unfenced-windows.txt": PLAIN.replace("\n", "\r\n").encode("cp1252"),
    "coloured.txt": PLAIN.replace(CALL, f"\x1b[1;31m{CALL}\x1b[0m").encode(),
    "quoted.txt": ("Ann wrote:\n" + "".join(f"> {line}\n" for line in PLAIN.splitlines())).encode(),
    "indented.md": f"Steps:\n\n{textwrap.indent(CLEAN, '    ')}\nThat is all.\n".encode(),
    "here-document.md": f"```sh\npython - <<EOF\n{CLEAN}EOF\n```\n".encode(),
    "body.eml": mail(PLAIN),
    "attached.eml": mail("import this, please", attachment=CLEAN),
    "cells.ipynb": notebook("!pip list", IMPORT, "%%bash\nls -l", f"%%time\n{FUNCTION}", "", CALL),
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
        ("model.pth", b"anything", "pickle.*--trust-pickle"),
        ("a.py", b'"""\n```python\nimport os\n```\n>>> print(1)\n"""\nprint(0\n', "line 7: syntax error"),
        ("a.txt", b"Words\n\nimport tvm\nx = f(1,, 2)\nprint(x)\n", "line 4: syntax error"),
        ("a.md", b"```python\nimport tvm\n```\n```python\ntvm.f(1,, 2)\n```\n", "line 5: syntax error"),
        ("a.ipynb", b'{"cells": [', "not a valid notebook"),
        ("a.ipynb", notebook("x = '\ud800'"), "line 1: .* is no character"),
        ("a.py", b"if x:\n    y = !ok\nprint(y)\n", "line 2: syntax error"),
        ("a.ipynb", b"[1]", "not a valid notebook"),
        ("a.ipynb", notebook("!ls"), "no Python code"),
        ("a.ipynb", notebook("x = 1", "y = 1\nz = ("), "cell 3, line 2: syntax error"),
        ("a.eml", b"Content-Type: text/html\n\n<p>", "no plain text"),
        ("a.onnx", b"version https://git-lfs", "not a valid model"),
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


def text_of(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    return reading.read(tmp_path / name).text


@pytest.mark.parametrize(
    ("encoding", "words"),
    [("gbk", "结果不一致"), ("shift_jis", "結果が違います"), ("koi8-r", "нет"), ("latin-1", "±µ")],
)
def test_a_coding_line_is_honoured(tmp_path, encoding, words):
    content = f"# coding: {encoding}\nprint('{words}')\n".encode(encoding)
    assert text_of(tmp_path, "a.py", content).strip() == f"print('{words}')"


@pytest.mark.parametrize("words", ["é", "→ ≈ ✓", "结果不一致", "неверный результат", "\x1b[31m±", "🙂"])
@pytest.mark.parametrize("padding", [0, 300])
def test_utf8_is_never_taken_for_another_encoding(tmp_path, words, padding):
    script = "x = [[1, 2], [3, 4]]\n" * padding + f"print('{words}')\n"
    assert text_of(tmp_path, "a.py", script.encode()) == script


@pytest.mark.parametrize("magic", ["%env THREADS=a b", "%env THREADS a b", "%set_env THREADS = a b"])
def test_a_notebook_sets_its_environment(tmp_path, magic):
    assert "os.environ['THREADS'] = 'a b'" in text_of(tmp_path, "a.ipynb", notebook(magic, "import tvm"))


def test_what_only_looks_like_a_magic_is_kept(tmp_path):
    code = 'a = (5\n% 2\n!= 0)\nb = """\n%env A=1\n!ls\n"""\n'
    assert text_of(tmp_path, "a.ipynb", notebook(f"!ls\n{code}")) == code


def test_a_later_cell_may_import_from_the_future(tmp_path):
    script = text_of(tmp_path, "a.ipynb", notebook("x = 1", "from __future__ import annotations\ny: Unknown = x"))
    exec(compile(script, "a", "exec", dont_inherit=True), {})


def test_a_test_that_nothing_calls_gets_a_runner_in_every_form(tmp_path):
    test = "import tvm\ndef test_it():\n    assert tvm.missing\n"
    fenced = f"```python\n{test}```\n"
    forms = {"a.py": test, "b.py": fenced, "c.md": fenced, "d.txt": test}
    for name, content in forms.items():
        assert text_of(tmp_path, name, content.encode()).count("pytest.main(") == 1
    assert text_of(tmp_path, "e.ipynb", notebook(test)).count("pytest.main(") == 1


def test_a_batch_takes_no_notes_and_no_pickles():
    assert set(registry.BATCH_SUFFIXES) == {".py", ".ipynb", ".onnx", ".pt2"}


@pytest.mark.parametrize(
    "line",
    [
        "pip install apache-tvm",
        "get_ipython().system('pip install apache-tvm')",
        "get_ipython().run_line_magic('matplotlib', 'inline')",
        "get_ipython().run_cell_magic('bash', '', 'ls\\n')",
    ],
)
def test_a_magic_in_another_spelling_is_dropped_too(tmp_path, line):
    text = text_of(tmp_path, "a.ipynb", notebook(line, "import tvm"))
    assert text.replace("pass", "").split() == ["import", "tvm"]


@pytest.mark.parametrize(
    "change", ["%cd sub", "cd sub", "%cd -q 'sub'", "%cd {name}", "get_ipython().run_line_magic('cd', 'sub')"]
)
def test_a_notebook_changes_its_folder_and_imports_what_it_wrote(tmp_path, change):
    (tmp_path / "sub").mkdir()
    cells = notebook("name = 'sub'", "%cd /no/such/drive", change, "%%writefile made.py\nprint(7)", "import made")
    (tmp_path / "script.py").write_text(text_of(tmp_path, "a.ipynb", cells))
    assert subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path) == b"7\n"
    assert (tmp_path / "sub" / "made.py").exists()


@pytest.mark.parametrize("line", ["%run other.py", "shell = get_ipython()"])
def test_what_only_ipython_can_do_is_refused_with_its_cell(tmp_path, line):
    with pytest.raises(BadInputError, match=r"cell 3, line 1: .* only in IPython"):
        text_of(tmp_path, "a.ipynb", notebook("import tvm", line))


def test_whole_numbers_of_a_notebook_may_have_a_point(tmp_path):
    pointed = json.dumps(json.loads(notebook("import tvm"), parse_int=float)).encode()
    assert text_of(tmp_path, "a.ipynb", pointed) == "import tvm\n"


def test_ascii_and_utf8_are_read_as_that_whatever_they_hold(tmp_path):
    rng = random.Random(0)
    openings = ["", "open('a', encoding='utf-16')\n", "MZ = '<meta charset=\"cp037\">'\n", "print('\x1b[0m')\n"]
    for _ in range(200):
        noise = "".join(rng.choices(rng.choice(["x+", "+-A1", "~{}a", "()[],1"]), k=rng.randrange(400)))
        script = f"{rng.choice(openings)}print('{noise}{rng.choice(['', '', 'é', '结果', '→'])}')\n"
        assert text_of(tmp_path, "a.py", script.encode()) == script


@pytest.mark.parametrize("name", ["a.ipynb", "a.eml", "a.md", "a.py", "a"])
def test_a_huge_file_is_refused_before_it_is_read(tmp_path, name):
    (tmp_path / name).write_bytes(notebook("import tvm"))
    os.truncate(tmp_path / name, 3 << 30)
    with pytest.raises(BadInputError, match=r"3072\.0 MB is above the limit"):
        reading.read(tmp_path / name)


@pytest.mark.parametrize(
    "start",
    [
        "import pytest\nif __name__ == '__main__': pytest.main([__file__])",
        "import pytest as runner\nif __name__ == '__main__':\n    exit(runner.main([__file__], [object()]))",
        "from pytest import main\ndef run():\n    return main(args=[__file__], plugins=None)\n"
        "if __name__ == '__main__':\n    raise SystemExit(run())",
        "import tvm.testing\nif __name__ == '__main__':\n    tvm.testing.main()",
        "from tvm import testing\nif __name__ == '__main__':\n    testing.main()",
    ],
)
def test_an_expected_failure_fails_however_the_script_starts_pytest(tmp_path, start):
    (tmp_path / "tvm").mkdir()
    (tmp_path / "tvm" / "testing.py").touch()
    script = f"from pytest import mark\n@mark.xfail\ndef test_it():\n    raise KeyError('größe')\n{start}\n"
    text = text_of(tmp_path, "test_a.py", script.encode())
    assert text_of(tmp_path, "test_a.py", text.encode()) == text
    run = subprocess.run([sys.executable, "test_a.py"], cwd=tmp_path, capture_output=True, text=True)
    assert (run.returncode, run.stdout.count("1 failed")) == (1, 1)


@pytest.mark.parametrize(
    ("text", "may_matter"),
    [
        ("import os\nos.environ['A'] = '1'\nimport tvm", True),
        ("import os\nos.environ['A'] = '1'\ndef build():\n    import tvm", True),
        ("import os, tvm\nos.environ['A'] = '1'", False),
    ],
)
def test_only_a_setting_before_an_import_asks_for_a_fresh_run(tmp_path, text, may_matter):
    (tmp_path / "a.py").write_text(text)
    assert imports.may_depend_on_order(reading.read(tmp_path / "a.py")) is may_matter
