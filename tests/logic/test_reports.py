"""Text from scripts and error messages stays text, and nobody's name is published."""

import ast
import html.parser
import random
import re
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt
from support.sightings import error, row

from reducer.cli import summaries
from reducer.degradation import Degradations
from reducer.experiments.experiment import Evidence
from reducer.formatting import formatted
from reducer.judging.identity import Identity
from reducer.judging.sighting import Sighting
from reducer.judging.verdict import Answer, Verdict
from reducer.privacy.masking import Masker
from reducer.report import filing, issue, page, privacy, regression, templating, wording
from reducer.result import BuildInfo, Cause, OtherBuild, Passing, Place, Result, SourcePlace, Trigger
from strategies.core.script import Script
from strategies.core.size import measure
from strategies.graph.forms import tagged
from strategies.shared.record import Comparison

NASTY = "a ``` b | c <script>alert(1)</script> [bold red]d[/] `e`"
SCRIPT = f'text = """\n```\n{NASTY}\n````\n"""\ncrash(text)\n'


@pytest.fixture
def result():
    sizes = measure(Script(SCRIPT))
    signature = error(f"{NASTY}\n```\n\x1b[2J")
    made = Result("reduced", "crash.py", signature, SCRIPT, sizes, sizes, 1, 1.0, 1.0, True, [])
    controls = [row("option", NASTY, Answer.OTHER, NASTY)]
    return replace(made, controls=controls, irrelevant=[row("option", NASTY, Answer.SAME)])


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
    parser.feed(page.text(result, page.drawings(result, [SCRIPT], (), Degradations())))
    assert tags.count("script") == 1  # the page's own
    assert SCRIPT in texts
    assert NASTY in texts


def test_terminal(result, tmp_path, capsys):
    summaries.print_result(result, tmp_path)
    printed = capsys.readouterr().out
    assert printed.count(NASTY) == 2
    assert "\x1b" not in printed


@pytest.mark.parametrize("script", [SCRIPT, SCRIPT + "'''\\n'''\n"])
def test_the_test_of_a_crash_runs_the_script_in_a_process_of_its_own(result, script):
    tree = ast.parse(regression.text(replace(result, repro=script, signature=Sighting(Identity("signal", "SIGSEGV")))))
    (held,) = [each.value.value for each in tree.body if isinstance(each, ast.Assign)]
    assert held.lstrip("\n") == script


def test_home_folders_and_user_names_are_scrubbed(result, monkeypatch):
    monkeypatch.setenv("HOME", "/data/qwerty7")
    monkeypatch.setenv("LOGNAME", "qwerty7")
    message = "qwerty7 cannot open /data/qwerty7/a or /home/asdf9/b"
    signature = error(message)
    text = issue.text(
        privacy.for_sharing(
            replace(result, signature=signature, repro="open('/data/qwerty7/a')\n"),
            Masker(lambda word: False, set(), [], [], set()),
        )
    )
    assert "qwerty7" not in text
    assert "asdf9" not in text
    assert "open('~/a')" in text


def test_a_graph_of_200_nodes_is_drawn_whole_with_its_survivor(result):
    def chain(numbers):
        body = "".join(f"    v{n + 1} = R.exp(v{n})\n" for n in numbers)
        return f"@R.function\ndef main(v{numbers[0]}):\n{body}    return v{numbers[-1] + 1}\n"

    before, after = chain(range(200)), chain([120])
    result = replace(result, repro=after)
    text = page.text(
        result, page.drawings(result, [before, after], {tag for _, tag in tagged(Script(after)).tags}, Degradations())
    )
    assert (text.count('<g class="operator"'), text.count('<g class="survivor"')) == (199, 2)


def test_the_test_of_an_exception_is_the_script_as_a_function(result):
    made = replace(result, repro=f"import tvm\n{SCRIPT}", cause=Cause("tvm", stage="pass", name="FuseOps"))
    *_, imports, function = ast.parse(regression.text(made)).body
    assert (ast.unparse(imports), function.name) == ("import tvm", "test_fuse_ops_internal_error")
    assert list(map(ast.dump, function.body)) == list(map(ast.dump, ast.parse(SCRIPT).body))


def test_findings_stay_text(result):
    plain, rows = NASTY.replace("`", ""), (row("dtype", NASTY, Answer.PASSES),)
    place = SourcePlace(plain, plain, 1, f"It converts `{plain}`.", NASTY)
    made = replace(
        result,
        cause=Cause("tvm", evidence=(Evidence(f"It fails in `{plain}`.", rows),), before=NASTY, places=(place, place)),
        trigger=Trigger(rows, (Evidence(f"It fails for {plain}.", rows),)),
        workaround=Passing(f"Leave `{plain}` out.", "", NASTY),
    )
    assert "<script>" not in MarkdownIt().enable("table").render(issue.text(made))
    assert page.text(made, page.drawings(made, [SCRIPT], (), Degradations())).count("<script>") == 1


def test_the_title_keeps_identifiers_and_drops_addresses(result):
    signature = replace(result.signature, message="Check failed: slot->value_computed at 0x7f3a12345678")
    assert wording.title(replace(result, signature=signature)).endswith("failed: `slot->value_computed` at")


def test_what_tvm_says_that_it_lacks_is_no_bug_report(result):
    assert issue.text(replace(result, cause=Cause("tvm", "unsupported"))).startswith("[Feature Request] ")


def test_a_huge_literal_is_neither_spread_out_nor_printed_whole(result, tmp_path, capsys):
    script = f"crash({list(range(300_000))})\n"
    assert formatted(script) == script
    report = issue.text(replace(result, repro=script))
    assert len(report) <= issue.MOST_CHARACTERS
    assert "so attach it" in report
    assert report.endswith("* needs-triage\n")
    summaries.print_result(replace(result, repro=script), tmp_path)
    assert len(capsys.readouterr().out) < 10_000


@pytest.mark.parametrize("cause", [None, Cause("tvm")])
def test_with_no_experiments_nothing_is_claimed(result, cause, tmp_path, capsys):
    made = replace(result, signature=error("It broke", running_pass=""), controls=[], irrelevant=[], cause=cause)
    made = replace(made, repro="crash()\n")
    summaries.print_result(made, tmp_path)
    printed = capsys.readouterr().out.partition("crash()")[2].replace(str(tmp_path), "")
    printed = printed.replace("No workaround was found", "")
    shown = page.text(made, page.drawings(made, [made.repro], (), Degradations())).partition("<body")[2]
    for text in (issue.text(made), shown, printed):
        before, said, after = text.partition("No small change was found under which the repro passes.")
        assert said
        assert not re.findall(r"(?i)\bpass(?:es)?\b|option|verifier|-formed|workaround|cures", before + after)


def test_a_sentence_needs_a_row_and_a_workaround_one_that_passes():
    with pytest.raises(ValueError, match="No run supports"):
        Evidence("No pass accounts for it.", ())
    with pytest.raises(ValueError, match="not seen to pass"):
        Passing.from_experiment(row("option", "key", Answer.UNCHECKED), "")


PIECES = [
    *("``", "`", "`", "```", "\n", "\n\n", "\r", "\t", " ", " ", "    ", "\n# ", "\n- ", "\n===\n", "word"),
    *("#", "|", "\\", "*", "**", "_", "~~", "<b>", "<!--", "[a](b)", "![a](b)", "&amp;", ">", "-", "+", "=", "---"),
    *("1.", "2)", ":", "@ann", "#12", "GH-3", "http://a.b", "www.a.b", ":smile:", "$x$"),
]


def with_users_text(result, text):
    """Return the result with a new `text()` in every place that a script, a model or a message can fill."""
    rows = (row(text(), text(), Answer.PASSES, text()),)
    sentences = tuple(Evidence(each, rows) for each in (f"In `{text()}`, `{text()}`.", f"{text()} fails."))
    place = SourcePlace(text(), text(), 1, f"It converts `{text()}`.", text())
    comparison = Comparison("assert_allclose", "", "values", reference=text(), witness=text(), disagreeing=text())
    return replace(
        result,
        signature=replace(error(text(), name=text(), running_pass=text()), comparison=comparison),
        arguments=[text()],
        needs=[text()],
        environment={"tvm": text()},
        build=BuildInfo(importer="from_onnx", target=text()),
        ill_formed_after=text(),
        controls=list(rows),
        irrelevant=list(rows),
        other_builds=[OtherBuild(text(), text(), Verdict(Answer.OTHER, text()))],
        cause=Cause("tvm", stage="pass", name=text(), evidence=sentences, before=text(), places=(place, place)),
        origin=[Place(text(), text(), "v")],
        trigger=Trigger(rows, sentences),
        twin=Passing(f"Write `{text()}` for `{text()}`.", "", text()),
        workaround=Passing(f"{text()} `{text()}`", "", text()),
    )


def test_no_text_of_the_users_becomes_markup(result):
    rng, parser = random.Random(0), MarkdownIt().enable(["table", "strikethrough"])

    def noise():
        pieces = rng.choices(PIECES, k=rng.randint(1, 6))
        pieces.insert(rng.randint(0, len(pieces)), "x")
        return "".join(pieces)

    plain = parser.parse(issue.text(with_users_text(result, lambda: "x")))
    for _ in range(300):
        tokens = parser.parse(issue.text(with_users_text(result, noise)))
        assert [each.type for each in tokens] == [each.type for each in plain]
        inline = [child for token in tokens for child in token.children or ()]
        assert {each.type for each in inline} == {"text", "code_inline", "softbreak"}
        prose = [each.content for each in inline if each.type == "text"]
        assert not [each for each in prose if re.search(r"@|#|GH-3|://|www\.|:smile:", each)]


def test_a_name_with_backticks_is_shown_as_it_is(result):
    made = replace(result, build=BuildInfo(importer="from_onnx"), origin=[Place("Relu", "a`b\n# @ann", "v")])
    expected = "<code>Relu</code> is <code>a`b # @ann</code> in the original model."
    assert expected in MarkdownIt().render(issue.text(made))
    assert templating.html(wording.origin(made)[0]) == expected


def test_the_title_names_a_pass_without_repeating_its_operator(result):
    made = replace(result, signature=error("It broke", running_pass=""), controls=[])
    made = replace(made, cause=Cause("tvm", stage="pass", name="LowerIntrin of Atan"))
    assert wording.title(made) == "InternalError after LowerIntrin: It broke"


@pytest.mark.parametrize(
    ("name", "stage", "importer", "is_ready"),
    [
        ("ValueError", "", "", False),
        ("ScheduleError", "primitive", "", False),
        ("ValueError", "run", "", False),
        ("ValueError", "run", "from_onnx", True),
        ("InternalError", "", "", True),
    ],
)
def test_a_twin_does_not_show_that_a_rejected_program_is_valid(result, name, stage, importer, is_ready):
    signature = error("the shapes differ", name=name, stage=stage, running_pass="", native=("op.cc:1 in Infer",))
    made = replace(result, signature=signature, cause=Cause("tvm", "bug"), twin=Passing("", "", ""))
    made = replace(made, build=replace(made.build, importer=importer))
    assert (not filing.of(made).not_ready_because) is is_ready


def test_a_message_that_is_not_quoted_whole_says_so():
    assert "shortened" not in wording.evidence(error("it broke"))
    assert "shortened" in wording.evidence(error('unknown intrinsic ir.Op(span=None, name="tirx.asinh")'))


def test_other_builds_say_since_when_a_bug_is_there(result):
    answers = {"0.21.0": Answer.PASSES, "0.25.0": Answer.SAME, "0.27.0": Answer.PASSES}
    builds = [OtherBuild("python", version, Verdict(answer)) for version, answer in answers.items()]
    made = replace(result, environment={"tvm": "0.26.0"}, other_builds=builds)
    assert filing.of(made).since == "It is there since 0.25.0: 0.21.0 passes. It passes on 0.27.0."
