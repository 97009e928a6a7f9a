"""Text from scripts and error messages stays text, and nobody's name is published."""

import ast
import html.parser
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt

from reducer.cli import summaries
from reducer.judging.signature import Signature
from reducer.report import issue, page, regression
from reducer.result import Control, Result
from strategies.core.script import Script
from strategies.core.size import measure

NASTY = "a ``` b | c <script>alert(1)</script> [bold red]d[/] `e`"
SCRIPT = f'text = """\n```\n{NASTY}\n````\n"""\ncrash(text)\n'


@pytest.fixture
def result():
    sizes = measure(Script(SCRIPT))
    signature = Signature("exception", "InternalError", "Fuse", message=f"{NASTY}\n```\n\x1b[2J")
    made = Result("reduced", "crash.py", signature, SCRIPT, sizes, sizes, 1, 1.0, 1.0, True, [])
    return replace(made, controls=[Control("option", NASTY, "fails differently", NASTY)], irrelevant=[NASTY])


def test_the_issue_follows_the_template(result):
    lines = issue.text(result).splitlines()
    assert lines[0].startswith("[Bug] InternalError in Fuse")
    sections = [line[4:] for line in lines if line.startswith("### ")]
    assert sections == ["Expected behavior", "Actual behavior", "Environment", "Steps to reproduce", "Triage"]


def test_markdown(result):
    parser, text = MarkdownIt().enable("table"), issue.text(result)
    assert [token.content for token in parser.parse(text) if token.info == "python"] == [SCRIPT]
    rendered = parser.render(text)
    assert "<script>" not in rendered
    assert rendered.count("<td>") == 3
    assert rendered.count(f"<code>{html.escape(NASTY)}</code>") == 3


def test_html(result):
    tags, texts = [], []
    parser = html.parser.HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    parser.feed(page.text(result, SCRIPT, [SCRIPT]))
    assert tags.count("script") == 1  # the page's own
    assert SCRIPT in texts
    assert NASTY in texts


def test_terminal(result, tmp_path, capsys):
    summaries.print_result(result, tmp_path)
    printed = capsys.readouterr().out
    assert printed.count(NASTY) == 2
    assert "\x1b" not in printed


@pytest.mark.parametrize("script", [SCRIPT, SCRIPT + "'''\\n'''\n"])
def test_the_regression_test_holds_the_script(result, script):
    tree = ast.parse(regression.text(replace(result, repro=script)))
    (held,) = [each.value.value for each in tree.body if isinstance(each, ast.Assign)]
    assert held.lstrip("\n") == script


def test_home_folders_and_user_names_are_scrubbed(result, monkeypatch):
    monkeypatch.setenv("HOME", "/data/qwerty7")
    monkeypatch.setenv("LOGNAME", "qwerty7")
    message = "qwerty7 cannot open /data/qwerty7/a or /home/asdf9/b"
    signature = replace(result.signature, message=message)
    text = issue.text(replace(result, signature=signature, repro="open('/data/qwerty7/a')\n"))
    assert "qwerty7" not in text
    assert "asdf9" not in text
    assert "open('~/a')" in text


def test_a_graph_of_200_nodes_is_drawn_whole_with_its_survivor(result):
    def chain(numbers):
        body = "".join(f"    v{n + 1} = R.exp(v{n})\n" for n in numbers)
        return f"@R.function\ndef main(v{numbers[0]}):\n{body}    return v{numbers[-1] + 1}\n"

    before, after = chain(range(200)), chain([120])
    text = page.text(replace(result, repro=after), before, [before, after])
    assert (text.count('<g class="operator"'), text.count('<g class="survivor"')) == (199, 2)
