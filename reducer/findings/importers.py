"""The leads to a cause that lie in an importer, where most of TVM's fixes are."""

from __future__ import annotations

from reducer.experiments import traces
from reducer.experiments.experiment import Evidence
from reducer.findings.subject import Subject
from reducer.judging import messages
from reducer.probe.protocol import NUMPY, Kernels, Mistyped, Shown
from reducer.result import Cause
from strategies.changes.change import Aspect

_EXCERPT_LINES = 12
_OF_THE_MODEL = (Aspect.OPERATOR, Aspect.DYNAMIC_DIMENSION)


def _operators(subject: Subject) -> list[str]:
    names = subject.inspected.operators if subject.inspected else []
    return [name for name in dict.fromkeys(names) if name not in ("Constant", "getitem")]


def _as_in_the_model(subject: Subject, converted: str) -> str:
    """The PyTorch importer decomposes an operator first, and the user knows it by its own name."""
    operators = _operators(subject)
    return operators[0] if len(operators) == 1 else converted


def mistyping_converter(subject: Subject) -> Cause | None:
    """However much later the failure shows, unless it has a reason that a wrong type would not explain."""
    signature = subject.result.signature
    is_between_operators = signature.stage == "import" and not signature.operator
    traced = traces.traces_of(subject.table) if subject.claim("build").importer and not is_between_operators else None
    needs_a_setting = any(row.change.aspect not in _OF_THE_MODEL for row in subject.table.curing("removal"))
    if traced is None or needs_a_setting or any(each.wrong for each in traced.failing.outcome.all(Kernels)):
        return None
    for event in traced.failing.outcome.all(Mistyped):
        sentence = (
            f"The importer gives {event.ours} for `{event.operator}`, where {event.frontend} gives {event.theirs}."
        )
        name = _as_in_the_model(subject, event.operator)
        return Cause(stage="import", name=name, evidence=(subject.table.seen(sentence),))
    return None


def failing_converter(subject: Subject) -> Cause | None:
    """An importer also fails on inputs and weights, and then no operator is to blame."""
    signature = subject.result.signature
    if signature.stage != "import":
        return None
    named = sorted(messages.operators(signature.message, signature.vocabulary))
    name = signature.operator or (named[0] if len(named) == 1 else None)
    sentence = (
        f"The importer fails on `{name}`." if name else "The importer fails, and not while it converts an operator."
    )
    if not name and len(named) > 1:
        sentence = f"The importer fails, and names {', '.join(f'`{each}`' for each in named)}."
    return Cause(stage="import", name=name, evidence=(subject.table.seen(sentence),))


def wrong_operator(subject: Subject) -> Cause | None:
    """Tell a wrong converter from a wrong kernel."""
    traced = traces.traces_of(subject.table) if subject.result.signature.comparison else None
    kernels = next(iter(traced.failing.outcome.all(Kernels)), None) if traced else None
    if kernels is None or kernels.is_right_apart:
        return None
    if kernels.wrong:
        sentence = f"Built alone, Relax's `{kernels.wrong[0]}` gives another result than NumPy or PyTorch does."
        return Cause(name=_as_in_the_model(subject, kernels.wrong[0]), evidence=(subject.table.seen(sentence),))
    name = _as_in_the_model(subject, kernels.first_wrong)
    if kernels.unknown or not name or not subject.claim("build").importer:
        return None
    sentence = f"The importer makes a wrong module of `{name}`: TVM computes each operator of that module rightly."
    return Cause(stage="import", name=name, evidence=(subject.table.seen(sentence),))


def ignored_attribute(subject: Subject) -> Cause | None:
    """One that changes what the model computes, and leaves the imported IR as it was."""
    importer, operators = subject.claim("build").importer, _operators(subject)
    if not importer or not subject.result.signature.comparison or len(operators) != 1:
        return None
    watch = subject.judge.watching(show=importer)
    for row in subject.table.curing("attribute"):
        imported, without = (
            subject.judge.run(text, watch).all(Shown) for text in (subject.script.text, row.change.text)
        )
        if imported and without == imported:
            name = row.change.name
            sentence = (
                f"Without `{name}` the imported IR is the same, and the result is right: the importer ignores it."
            )
            lines = [line for line in imported[0].after.splitlines() if line.strip() and not line.startswith("#")]
            excerpt = "\n".join(lines[:_EXCERPT_LINES])
            return Cause(stage="import", name=operators[0], evidence=(Evidence(sentence, (row,)),), after=excerpt)
    return None


def lone_operator(subject: Subject) -> Cause | None:
    """Its converter or its kernel is wrong; which, we cannot tell."""
    operators, signature = _operators(subject), subject.result.signature
    if not signature.comparison or len(operators) != 1:
        return None
    if not subject.claim("build").importer and signature.comparison.reference != NUMPY:
        return None
    evidence = [subject.table.seen(f"`{operators[0]}` alone gives the wrong result.")]
    skips = subject.table.rows("skip")
    if skips and not any(row.verdict.passes or row.verdict.is_unchecked for row in skips):
        sentence = f"Each of the {len(skips)} passes that change the module was skipped alone, and none cures it."
        evidence.append(Evidence(sentence, tuple(skips)))
    return Cause(name=operators[0], evidence=tuple(evidence))
