"""What a script is made of, and the script without each of those ingredients."""

from __future__ import annotations

import re
from collections.abc import Iterator

from strategies.changes.change import Change
from strategies.core.script import Script
from strategies.core.size import is_bare_layer
from strategies.core.strategy import Propose, candidate
from strategies.core.syntax import callee, expression
from strategies.graph import structure, types
from strategies.graph.dataflow import Graph
from strategies.graph.forms import all_graphs
from strategies.ir import buffers, functions
from strategies.options import config, passes
from strategies.torch import layers


def _removal(what: str, name: str, text: str) -> Change:
    """`op.` is only how we spell an ONNX operator as Python."""
    name = name.removeprefix("op.").replace("torch.ops.aten.", "aten.")
    return Change(what, name, f"Leave out the {what} `{name}`.", text)


def _singly(script: Script, propose: Propose) -> Iterator[tuple[str, str]]:
    edits = propose(script)
    for index, label in enumerate(edits.labels):
        if without := candidate(script, edits.combine([index])):
            yield label, without.text


def _operators(script: Script, graph: Graph) -> Iterator[Change]:
    for node in graph.nodes:
        plan = structure.without(graph, [node]) if not graph.callers else None
        if plan is None and len(node.outputs) == 1 and node.inputs:
            plan = structure.bypassing(graph, [(node, node.inputs[0])])
        if plan and (without := candidate(script, graph.write(plan))):
            yield _removal("operator", node.operator, without.text)


def of(script: Script) -> list[Change]:
    found = [removal for graph in all_graphs(script) for removal in _operators(script, graph)]
    for layer in (node for node in script.nodes if is_bare_layer(script, node)):
        if without := candidate(script, {layer: expression("torch.nn.Identity()")}):
            found.append(_removal("operator", f"torch.nn.{callee(layer)}", without.text))
    found += of_settings(script)
    for propose in (types.simplify_types(all_graphs), functions.fix_symbols, layers.drop_dynamic_shapes):
        dynamic = ((label, text) for label, text in _singly(script, propose) if label.startswith("dynamic"))
        found += [
            _removal("dynamic dimension", label.removeprefix("dynamic dimension "), text) for label, text in dynamic
        ]
    return found


def of_settings(script: Script) -> list[Change]:
    """All that says how the program is to be compiled."""
    found = []
    for what, propose in (
        ("option", config.drop_options),
        ("pass", passes.drop_passes),
        ("schedule primitive", passes.drop_primitives),
        ("storage scope", buffers.drop_scopes),
    ):
        found += [_removal(what, label, text) for label, text in _singly(script, propose)]
    for label, text in _singly(script, passes.drop_listed):
        option, _, name = label.partition(" ")
        found.append(_removal(option.replace("_", " "), name, text))
    return found


def options(context: str) -> list[str]:
    """The config keys, disabled passes and so on among a PassContext's arguments."""
    script = Script(f"PassContext({context})")
    return [*config.drop_options(script).labels, *passes.drop_listed(script).labels]


def plain(word: str) -> str:
    """What stays the same of an operator or option, however a script spells it."""
    return re.split(r"[. ]", word)[-1].replace("_", "").lower()
