"""Put a repair into a script: a function `mended`, through which the model goes on its way to the importer.

Further repairs join that function. All else of the script stays as it is.
"""

from __future__ import annotations

import ast
import re
import textwrap

from strategies.changes.repairs.repair import Repair
from strategies.changes.source import SourceText, Splice
from strategies.core.syntax import callee, find, unused_name
from strategies.shared.record import NOTE_CHECKED, NOTE_ORIGINAL

_SAYS = '    """The same model, rewritten to get past a failure in TVM."""\n'
_OURS = re.compile(rf"(?m)^def (\w+)\(model\):\n{re.escape(_SAYS)}((?:    .*\n)*?)    return model\n")
_NEW_TABLE = "    table = torch.export.default_decompositions()\n"
_DECOMPOSING = "    model = model.run_decompositions(table)\n"
_LIBRARIES = ("copy", "numpy", "torch", "tvm", "onnx", "onnx.inliner", "onnx.reference", "onnx.version_converter")
_CHECKING = "checking_inputs"
_RETURN_CHECKED = "        return checked\n\n    return import_with_checks"
_CHECKS = f"""\
def {_CHECKING}(importer):
    \"""The imported model raises an error where an input has another value than the one that it was fixed to.\"""

    def import_with_checks(model, *more, **options):
        module, relax = importer(model, *more, **options), tvm.relax
        main, stored = module["main"], {{each.name: each for each in model.graph.initializer}}
        builder = relax.BlockBuilder()
        names = [each.name for each in model.graph.input if each.name not in stored]
        with builder.function("main", list(main.params), dict(main.attrs), pure=False):
            for index, name in enumerate(names):
                if f"{{name}}_fixed" in stored:
                    value = onnx.numpy_helper.to_array(stored[f"{{name}}_fixed"])
                    differing = relax.op.not_equal(main.params[index], relax.const(value, value.dtype.name))
                    is_same = relax.op.equal(relax.op.sum(differing.astype("int32")), relax.const(0, "int32"))
                    message = f"Input {{index}} was fixed to {{value.tolist()}}, and takes no other value."
                    builder.emit(relax.op.assert_op(is_same, format=message))
            builder.emit_func_output(main.body)
        checked = module.clone()
        checked["main"] = builder.get()["main"]
{_RETURN_CHECKED}"""


def importer_calls(tree: ast.AST, importer: str) -> dict[ast.Call, ast.expr]:
    """Each with its model. A helper may be handed the importer, and then the model."""
    names = {importer, *(each.asname for each in find(tree, ast.alias) if each.name == importer)}
    found = {}
    for call in find(tree, ast.Call):
        given = [*call.args, *(each.value for each in call.keywords if each.arg in ("model", "exported_program"))]
        if given[1:] and _is_among(given[0], names):
            found[call] = given[1]
        elif _is_among(call.func, names) and given and not isinstance(given[0], ast.Starred):
            found[call] = given[0]
    return found


def _is_among(function: ast.expr, names: set[str | None]) -> bool:
    if isinstance(function, ast.Call):
        return callee(function) == _CHECKING and _is_among(function.args[0], names)
    return getattr(function, "attr", getattr(function, "id", "")) in names


def before(source: SourceText, calls: list[ast.Call], definitions: str) -> Splice:
    """Just ahead of the statement of the module that holds the first call, with the imports that are missing there."""
    body = source.tree.body
    index = next(index for index, each in enumerate(body) if calls[0] in ast.walk(each))
    offset = source.end_of_line(body[index - 1]) if index else 0
    return offset, offset, _spaced(_imports(body[:index], definitions), definitions)


def _imports(earlier: list[ast.stmt], code: str) -> str:
    present = {each.name for node in earlier if isinstance(node, ast.Import) for each in node.names if not each.asname}
    return "".join(
        f"import {name}\n" for name in _LIBRARIES if re.search(rf"(?<![\w.]){name}\.\w", code) and name not in present
    )


def _spaced(imports: str, definitions: str) -> str:
    return f"{imports}\n\n{definitions}\n\n"


def applied(text: str, repair: Repair) -> str | None:
    """None where the script does not itself call the importer, or has a name that the repair needs."""
    if not _OURS.search(text):
        source = SourceText(text)
        calls = importer_calls(source.tree, repair.importer)
        if not calls:
            return None
        name = unused_name(text, "mended")
        spans = map(source.span, calls.values())
        splices = [each for start, end in spans for each in ((start, start, f"{name}("), (end, end, ")"))]
        text = source.spliced([*splices, before(source, list(calls), f"def {name}(model):\n{_SAYS}    return model\n")])
    ours = _OURS.search(text)
    assert ours is not None
    head, body, rest = text[: ours.start()], _joined(ours[2], repair), text[ours.end(2) :]
    needed = (*repair.definitions, _CHECKS) if repair.checks_inputs else repair.definitions
    new = [each for each in dict.fromkeys(needed) if each not in head]
    if any(re.search(rf"(?m)^(def )?{_defined(each)}\b", text) for each in new):
        return None
    imports = _imports(ast.parse(head).body, "".join([*new, body]))
    definitions = "".join(f"{each}\n\n\n" for each in new)
    head = f"{head.rstrip()}\n{_apart(head, imports)}\n\n".lstrip("\n")
    text = f"{head}{definitions}def {ours[1]}(model):\n{_SAYS}{body}{rest}"
    return _with_checks(text, repair.importer) if _CHECKS in new else text


def _with_checks(text: str, importer: str) -> str:
    """Wrap the importer wherever the script calls it, or hands it to a helper."""
    source, splices = SourceText(text), []
    for call, model in importer_calls(source.tree, importer).items():
        is_handed_on = bool(call.args) and call.args[0] is not model
        start, end = source.span(call.args[0] if is_handed_on else call.func)
        splices += [(start, start, f"{_CHECKING}("), (end, end, ")")]
    return source.spliced(splices)


def _apart(head: str, imports: str) -> str:
    """An import needs no blank lines after another."""
    follows_an_import = head.rstrip().rpartition("\n")[2].startswith(("import ", "from "))
    return imports if follows_an_import or not imports else f"\n{imports}"


def _defined(definition: str) -> str:
    return definition.removeprefix("def ").partition("(")[0]


def _joined(body: str, repair: Repair) -> str:
    """Each decomposition traces the whole model again, so neighbours share one."""
    body += "".join(textwrap.indent(each, "    ") + "\n" for each in repair.statements)
    if repair.decomposition is None:
        return body
    operator, function = repair.decomposition
    key = f"table[torch.ops.{operator}]"
    if body.endswith(_DECOMPOSING) and f"    {key}" not in body.rpartition(_NEW_TABLE)[2]:
        return f"{body.removesuffix(_DECOMPOSING)}    {key} = {function}\n{_DECOMPOSING}"
    return f"{body}{_NEW_TABLE}    {key} = {function}\n{_DECOMPOSING}"


def showing_the_original(text: str) -> str:
    """For a run under our hooks, whose references then compute the model as it was."""
    text = text.replace(_RETURN_CHECKED, f"        {NOTE_CHECKED}(module, checked)\n{_RETURN_CHECKED}")
    return text.replace(_SAYS, f"{_SAYS}    {NOTE_ORIGINAL}(model)\n")
