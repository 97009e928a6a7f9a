"""How large a script is: the order on candidates, and the counts that reports show."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass

from strategies.core import spellings
from strategies.core.embedded import OnnxText
from strategies.core.script import Script
from strategies.core.syntax import (
    applies_pass,
    callee,
    dotted,
    elements,
    ending,
    is_build,
    is_forward,
    is_graph_function,
    is_ir_function,
    is_jit,
    is_pass,
    is_prim_func,
    keyword,
    walk,
)

_TOKEN = re.compile(r"\w+|[^\w\s]")
_COMMENT_LINE = re.compile(r"(?m)^\s*#.*$")
_DATA = re.compile(r"(?:(?<=\.tensor\()|(?<=\.array\())\[(?:[^a-df-z()]|True|False)*\]|(?<= = )\{[^{}:\n]*\}")
_RANDOM = re.compile(r"\b(?:randn?|randint|uniform|normal|standard_normal)\(")
_SEEDED_GENERATOR = re.compile(r"(default_rng|RandomState)\(\w")
_ONNX_SYMBOL = re.compile(r"[\[ ][A-Za-z_]\w*(?=(?:, [\w?]+)*\] \w)")  # a static size wins, and can then shrink
_NUMBER = re.compile(r"(?<![\w.])\d{1,30}")
STORED = "repro_tensors/"  # in the path of each real tensor that a candidate loads
_NOT_OPERATORS = re.compile(
    r"Ts?\.|verbatim|tensor$|slice$|float$|torch\.(tensor|no_grad)$|np\."
    r"|R\.(Tensor|Tuple|Shape|Prim|Object|Callable|const|shape|str|dtype|prim_value|dataflow|output|func_attr|function)$"
)
_BUILD_TOKENS = 25  # a whole pipeline weighs a little more than two passes written out
_ATEN_TOKENS = 10  # the public spelling wins even where it names its arguments
_FILL_TOKENS = 2  # one value throughout wins over a list of values, as ones do
_RANDOM_TOKENS = 16  # `arange` wins even where it needs a dtype and a shape
_UNSEEDED_TOKENS = 10  # never drop the seed of what stays random
_DEVICE_TOKENS = 60  # a script that only lowers needs no GPU, which is worth the lines that set its target

Rank = tuple[int, int, int, int, int, int, str]


def tokens_of(text: str) -> list[str]:
    return _TOKEN.findall(_COMMENT_LINE.sub("", text))


def count_tokens(text: str) -> int:
    return len(tokens_of(text))


def _operators(function: ast.AST) -> int:
    def counts(node: ast.AST) -> bool:
        if isinstance(node, ast.Call):
            return not _NOT_OPERATORS.match(dotted(node))
        return is_forward(function) and isinstance(node, ast.BinOp | ast.Subscript | ast.Compare)

    return sum(counts(node) for each in getattr(function, "body", []) for node in walk(each))


def count_operators(script: Script) -> int:
    return sum(_operators(node) for node in script.nodes if is_graph_function(node))


def _stand_in(data: re.Match[str]) -> str:
    """A little more than the shape in `ones(...)`, so that simple values win where they do as well."""
    return "0, " * (1 + len(data[0]) - len(data[0].lstrip("[")))


def _needs_device(node: ast.AST) -> bool:
    if isinstance(node, ast.FunctionDef):
        return is_jit(node)
    return isinstance(node, ast.Call) and ending(node) in spellings.JIT_COMPILES


def rank(script: Script) -> Rank:
    """The total order on candidates, lowest first. Only finitely many lie below any one, so a search ends.

    Operators come first, because turning one into an input can add text. Literal tensor data counts only
    after other text, so that a node can give way to the values that it really had.
    """
    text = script.text
    weight = count_tokens(_DATA.sub(_stand_in, text)) + _BUILD_TOKENS * sum(map(is_build, script.nodes))
    weight -= _FILL_TOKENS * text.count(".full(")
    weight += len(_ONNX_SYMBOL.findall(text)) if "opset_import" in text else 0
    weight += _ATEN_TOKENS * text.count("torch.ops.aten.")
    if random := len(_RANDOM.findall(text)):
        weight += random * _RANDOM_TOKENS
        if "seed(" not in text and not _SEEDED_GENERATOR.search(text):
            weight += _UNSEEDED_TOKENS
    weight += _DEVICE_TOKENS * sum(map(_needs_device, script.nodes))
    magnitude = sum(map(int, _NUMBER.findall(text)))
    return count_operators(script), text.count(STORED), weight, count_tokens(text), magnitude, len(text), text


@dataclass(frozen=True)
class Sizes:
    """The counts that a report shows for a script."""

    lines: int
    tokens: int
    model_operators: int
    ir_functions: int
    ir_bindings: int  # Relax operators and TIR statements
    config_keys: int
    disabled_passes: int  # and required ones
    passes: int


def measure(script: Script) -> Sizes:
    """PassContext options are counted as they were evaluated, where the script's facts hold them."""
    in_onnx = {inner for node in script.nodes if isinstance(node, OnnxText) for inner in node.body}
    models = [node for node in script.nodes if is_forward(node) or node in in_onnx]
    layers = [node for node in script.nodes if is_bare_layer(script, node)]
    functions = [node for node in script.nodes if is_ir_function(node)]
    statements = sum(isinstance(each, ast.stmt) for f in functions if is_prim_func(f) for each in list(walk(f))[1:])
    context = ast.parse(f"PassContext({script.facts.context})", mode="eval").body
    assert isinstance(context, ast.Call)
    options = {
        name: each.value for name in ("config", "disabled_pass", "required_pass") if (each := keyword(context, name))
    }
    return Sizes(
        lines=sum(bool(line.strip()) for line in _COMMENT_LINE.sub("", script.text).splitlines()),
        tokens=count_tokens(script.text),
        model_operators=sum(map(_operators, models)) + len(layers),
        ir_functions=len(functions),
        ir_bindings=statements + sum(_operators(each) for each in functions if not is_prim_func(each)),
        config_keys=_leaves(options.pop("config")) if "config" in options else 0,
        disabled_passes=sum(len(elements(each)) for each in options.values()),
        passes=sum(
            is_pass(node) or (applies_pass(node) and "pipeline" in callee(getattr(node, "func", None)))
            for node in script.nodes
        ),
    )


def is_bare_layer(script: Script, node: ast.AST) -> bool:
    is_layer = isinstance(node, ast.Call) and re.fullmatch(r"(torch\.)?nn\.(?!Seq|Module|Param)[A-Z]\w+", dotted(node))
    return bool(is_layer) and not any(isinstance(each, ast.ClassDef) for each in script.ancestors(node))


def _leaves(node: ast.expr) -> int:
    return max(1, sum(map(_leaves, node.values))) if isinstance(node, ast.Dict) else 1
