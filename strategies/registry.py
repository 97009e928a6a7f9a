"""Every strategy, in the order in which they are tried: those that make later candidates cheap come first."""

from __future__ import annotations

from collections.abc import Collection

from strategies import checks
from strategies.core.strategy import Axis, Strategy
from strategies.graph import onnx_form, operands, relax_form, structure, types
from strategies.graph.forms import FORMS
from strategies.ir import arithmetic, buffers, devices, functions, kernels, relax, schedules, te, tir
from strategies.onnx import hoisting, subgraphs
from strategies.options import config, passes
from strategies.python import expressions, inlining, literals, naming, parameters, seen, statements, tensors
from strategies.torch import aten, axes, dims, layers, submodules


def _structure(form: str, axis: Axis, read: structure.Reader) -> list[Strategy]:
    return [
        Strategy(f"{form}: cut", axis, structure.cut(read), bulk=True),
        Strategy(f"{form}: cut, feeding zeros", axis, structure.cut(read, "zeros"), bulk=True),
        Strategy(f"{form}: drop outputs", axis, structure.drop_outputs(read)),
        Strategy(f"{form}: bypass", axis, structure.bypass(read), bulk=True),
    ]


def _operands(form: str, axis: Axis, read: structure.Reader) -> list[Strategy]:
    return [
        Strategy(f"{form}: use inputs", axis, operands.use_inputs(read)),
        Strategy(f"{form}: simplify operators", axis, operands.simplify_operators(read)),
    ]


def _inputs(form: str, axis: Axis, read: structure.Reader) -> list[Strategy]:
    return [
        Strategy(f"{form}: feed ones", axis, types.fill_inputs(read, "ones"), bulk=True),
        Strategy(f"{form}: feed zeros", axis, types.fill_inputs(read, "zeros"), bulk=True),
        Strategy(f"{form}: feed a range", axis, types.fill_inputs(read, "arange"), bulk=True),
        Strategy(f"{form}: feed large values", axis, types.fill_inputs(read, "large"), bulk=True),
        Strategy(f"{form}: feed random values", axis, types.fill_inputs(read, "random"), bulk=True),
        Strategy(f"{form}: shrink shapes", axis, types.shrink_shapes(read)),
        Strategy(f"{form}: drop inputs", axis, structure.drop_inputs(read), bulk=True),
        Strategy(f"{form}: simplify types", axis, types.simplify_types(read)),
        Strategy(f"{form}: write out values", axis, types.fill_inputs(read, "real"), bulk=True),
    ]


STRATEGIES: tuple[Strategy, ...] = (
    Strategy("keep only imports", "python", statements.keep_imports, tidy=False),
    Strategy("only lower", "python", devices.only_lower),
    Strategy("drop parameter sets", "python", parameters.drop_parameter_sets),
    Strategy("call the test directly", "python", parameters.call_directly),
    Strategy("use our reference", "python", checks.use_placeholder),
    Strategy("return one result", "ir", relax.return_one),
    Strategy("drop annotations", "ir", relax.drop_annotations, bulk=True),
    Strategy("unwrap dataflow blocks", "ir", relax.unwrap_dataflow, bulk=True),
    Strategy("drop functions", "ir", functions.drop, bulk=True),
    *(strategy for form in FORMS for strategy in _structure(*form)),
    Strategy("onnx: hoist subgraphs", "model", hoisting.hoist),
    Strategy("onnx: inline functions", "model", hoisting.inline_functions),
    Strategy("onnx: drop results of subgraphs", "model", subgraphs.drop_results, bulk=True),
    Strategy("onnx: cut subgraphs", "model", subgraphs.cut, bulk=True),
    Strategy("onnx: bypass in subgraphs", "model", subgraphs.bypass, bulk=True),
    Strategy("drop dynamic ranges", "model", dims.drop_ranges),
    Strategy("skip submodules", "model", submodules.skip_calls, bulk=True),
    Strategy("use the outputs of submodules", "model", submodules.use_outputs, bulk=True),
    Strategy("keep one function", "ir", functions.keep_one),
    Strategy("tir: halve long bodies", "ir", tir.halve_bodies),
    Strategy("delete prints", "python", statements.delete_reporting, bulk=True),
    Strategy("evaluate options", "config", config.evaluate_options),
    Strategy("drop disabled passes", "passes", passes.drop_listed, bulk=True),
    Strategy("drop options", "config", config.drop_options, bulk=True),
    Strategy("drop passes", "passes", passes.drop_passes, bulk=True),
    Strategy("drop schedule primitives", "passes", passes.drop_primitives, bulk=True),
    Strategy("simplify the target", "config", config.simplify_targets),
    Strategy("unwrap Sequential", "passes", passes.unwrap_sequential),
    Strategy("drop dynamic shapes", "model", layers.drop_dynamic_shapes),
    Strategy("drop attributes", "ir", functions.drop_attributes, bulk=True),
    Strategy("inline IR functions", "ir", functions.inline),
    Strategy("call the PrimFunc directly", "ir", kernels.call_directly),
    Strategy("unpack tuples", "ir", relax.unpack_tuples, bulk=True),
    Strategy("relax: add inputs", "ir", operands.fresh_inputs(relax_form.graphs)),
    *(strategy for form in FORMS for strategy in _operands(*form)),
    Strategy("tir: feed ones", "ir", kernels.feed("ones"), bulk=True),
    Strategy("tir: feed zeros", "ir", kernels.feed("zeros"), bulk=True),
    Strategy("tir: feed a range", "ir", kernels.feed("arange"), bulk=True),
    Strategy("tir: feed random values", "ir", kernels.feed("random"), bulk=True),
    Strategy("te: skip stages", "ir", te.skip_stages),
    Strategy("te: drop parameters", "ir", te.drop_parameters),
    Strategy("tir: drop noise", "ir", tir.drop_noise, bulk=True),
    Strategy("tir: respell jumps", "ir", tir.respell_jumps, bulk=True),
    Strategy("tir: drop statements", "ir", tir.drop_statements),
    Strategy("tir: skip stages", "ir", buffers.skip_stages),
    Strategy("tir: shrink launches", "ir", tir.shrink_launches),
    Strategy("tir: use whole buffers", "ir", buffers.use_whole, bulk=True),
    Strategy("tir: unwrap blocks", "ir", tir.unwrap_blocks, bulk=True),
    Strategy("tir: remove loops", "ir", tir.remove_loops),
    Strategy("tir: make loops serial", "ir", tir.serialise_loops, bulk=True),
    Strategy("tir: use constants", "ir", arithmetic.use_constants),
    Strategy("tir: use operands", "ir", arithmetic.use_operands),
    Strategy("tir: drop block axes", "ir", tir.drop_axes),
    Strategy("tir: drop parameters", "ir", buffers.drop_parameters, bulk=True),
    Strategy("tir: use scalars", "ir", buffers.use_scalars, bulk=True),
    Strategy("tir: simplify buffers", "ir", buffers.simplify),
    Strategy("fix symbolic dimensions", "ir", functions.fix_symbols),
    Strategy("pass symbolic dimensions", "ir", functions.pass_symbols),
    Strategy("onnx: initializers to inputs", "model", types.constants_to_inputs(onnx_form.graphs), bulk=True),
    Strategy("drop layers", "model", layers.drop_layers),
    Strategy("delete statements", "python", statements.delete),
    Strategy("use seen values", "python", seen.use_values, bulk=True),
    Strategy("drop arguments", "python", expressions.drop_arguments),
    *(strategy for form in FORMS for strategy in _inputs(*form)),
    Strategy("torch: bypass an added axis", "model", axes.bypass_added_axis),
    Strategy("torch: drop the first axis", "model", axes.drop_first_axis),
    Strategy("erase types", "ir", relax.erase_types),
    Strategy("respell aten calls", "model", aten.respell),
    Strategy("tir: write out values", "ir", kernels.feed("real"), bulk=True),
    Strategy("unwrap blocks", "python", statements.unwrap),
    Strategy("shrink related numbers", "python", literals.shrink_related),
    Strategy("shrink equal numbers", "python", literals.shrink_everywhere),
    Strategy("unpack assignments", "python", statements.unpack_assignments, bulk=True),
    Strategy("inline threads", "python", inlining.threads),
    Strategy("inline functions", "python", inlining.functions),
    Strategy("drop declarations", "python", expressions.drop_declarations, bulk=True),
    Strategy("fold constants", "python", expressions.fold, bulk=True),
    Strategy("drop elements", "python", expressions.drop_elements),
    Strategy("hoist expressions", "python", expressions.hoist),
    Strategy("shrink literals", "python", literals.shrink),
    Strategy("drop sizes", "python", expressions.drop_sizes),
    Strategy("replace random tensors", "python", tensors.replace_random),
    Strategy("round data", "python", tensors.round_data),
    Strategy("shorten names", "python", naming.shorten),
    Strategy("drop targets", "python", statements.drop_targets, bulk=True),
    Strategy("inline variables", "python", inlining.variables),
    Strategy("inline module classes", "model", submodules.inline_classes),
    Strategy("use a layer", "model", layers.use_layer),
    Strategy("unwrap the module", "ir", functions.unwrap_module),
    Strategy("respell as TE", "ir", te.respell),
    Strategy("name loops", "passes", schedules.name_loops),
    Strategy("unwrap a lone buffer", "python", kernels.unwrap_lone_argument),
    Strategy("use a named pipeline", "passes", passes.use_pipeline),
    Strategy("delete statements alone", "python", statements.delete, tidy=False),
    Strategy("delete imported names", "python", statements.delete_imported_names, bulk=True),
    Strategy("merge imports", "python", statements.merge_imports, bulk=True),
)

# These leave every operator that remains with the inputs that it had.
FAITHFUL = tuple(each for each in STRATEGIES if each.name.endswith((": cut", "drop annotations", "dataflow blocks")))


def strategies_for(chosen: Collection[str]) -> list[Strategy]:
    return [strategy for strategy in STRATEGIES if strategy.axis in chosen]
