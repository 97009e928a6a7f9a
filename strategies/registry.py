"""Every strategy, in the order in which they are tried: those that make later candidates cheap come first."""

from __future__ import annotations

from collections.abc import Collection

from strategies import checks
from strategies.core.strategy import Axis, Strategy
from strategies.graph import onnx_form, operands, relax_form, structure, types
from strategies.graph.forms import FORMS
from strategies.ir import arithmetic, buffers, devices, functions, kernels, pairs, relax, schedules, te, tir
from strategies.onnx import hoisting, subgraphs
from strategies.options import config, passes
from strategies.python import expressions, inlining, literals, naming, parameters, seen, statements, tensors
from strategies.torch import aten, axes, dims, dynamo, layers, submodules


def _structure(form: str, axis: Axis, read: structure.Reader) -> list[Strategy]:
    return [
        Strategy(f"{form}.cut", axis, structure.cut(read), bulk=True, faithful=True),
        Strategy(f"{form}.cut_feeding_zeros", axis, structure.cut(read, "zeros"), bulk=True),
        Strategy(f"{form}.drop_outputs", axis, structure.drop_outputs(read)),
        Strategy(f"{form}.bypass", axis, structure.bypass(read), bulk=True),
    ]


def _operands(form: str, axis: Axis, read: structure.Reader) -> list[Strategy]:
    return [
        Strategy(f"{form}.use_inputs", axis, operands.use_inputs(read)),
        Strategy(f"{form}.simplify_operators", axis, operands.simplify_operators(read)),
    ]


def _inputs(form: str, axis: Axis, read: structure.Reader) -> list[Strategy]:
    return [
        Strategy(f"{form}.feed_ones", axis, types.fill_inputs(read, "ones"), bulk=True),
        Strategy(f"{form}.feed_zeros", axis, types.fill_inputs(read, "zeros"), bulk=True),
        Strategy(f"{form}.feed_a_range", axis, types.fill_inputs(read, "arange"), bulk=True),
        Strategy(f"{form}.feed_large_values", axis, types.fill_inputs(read, "large"), bulk=True),
        Strategy(f"{form}.feed_random_values", axis, types.fill_inputs(read, "random"), bulk=True),
        Strategy(f"{form}.shrink_shapes", axis, types.shrink_shapes(read)),
        Strategy(f"{form}.drop_inputs", axis, structure.drop_inputs(read), bulk=True),
        Strategy(f"{form}.simplify_types", axis, types.simplify_types(read)),
        Strategy(f"{form}.write_out_values", axis, types.fill_inputs(read, "real"), bulk=True),
    ]


STRATEGIES: tuple[Strategy, ...] = (
    Strategy("keep_only_imports", "python", statements.keep_imports, tidy=False),
    Strategy("only_lower", "python", devices.only_lower),
    Strategy("drop_parameter_sets", "python", parameters.drop_parameter_sets),
    Strategy("call_the_test_directly", "python", parameters.call_directly),
    Strategy("use_our_reference", "python", checks.use_placeholder),
    Strategy("return_one_result", "ir", relax.return_one),
    Strategy("drop_annotations", "ir", relax.drop_annotations, bulk=True, faithful=True),
    Strategy("unwrap_dataflow_blocks", "ir", relax.unwrap_dataflow, bulk=True, faithful=True),
    Strategy("drop_functions", "ir", functions.drop, bulk=True),
    *(strategy for form in FORMS for strategy in _structure(*form)),
    Strategy("onnx.hoist_subgraphs", "model", hoisting.hoist),
    Strategy("onnx.inline_functions", "model", hoisting.inline_functions),
    Strategy("onnx.drop_results_of_subgraphs", "model", subgraphs.drop_results, bulk=True),
    Strategy("onnx.cut_subgraphs", "model", subgraphs.cut, bulk=True),
    Strategy("onnx.bypass_in_subgraphs", "model", subgraphs.bypass, bulk=True),
    Strategy("drop_dynamic_ranges", "model", dims.drop_ranges, loosens=True),
    Strategy("skip_submodules", "model", submodules.skip_calls, bulk=True),
    Strategy("use_the_outputs_of_submodules", "model", submodules.use_outputs, bulk=True),
    Strategy("keep_one_function", "ir", functions.keep_one),
    Strategy("tir.halve_long_bodies", "ir", tir.halve_bodies),
    Strategy("delete_prints", "python", statements.delete_reporting, bulk=True),
    Strategy("evaluate_options", "config", config.evaluate_options),
    Strategy("drop_disabled_passes", "passes", passes.drop_listed, bulk=True, finds_cures=True),
    Strategy("drop_options", "config", config.drop_options, bulk=True, finds_cures=True),
    Strategy("drop_passes", "passes", passes.drop_passes, bulk=True),
    Strategy("drop_schedule_primitives", "passes", passes.drop_primitives, bulk=True),
    Strategy("simplify_the_target", "config", config.simplify_targets, finds_cures=True, sets_up=True),
    Strategy("tir.drop_scopes", "ir", buffers.drop_scopes, finds_cures=True, sets_up=True),
    Strategy("unwrap_sequential", "passes", passes.unwrap_sequential),
    Strategy("drop_dynamic_shapes", "model", layers.drop_dynamic_shapes),
    Strategy("drop_attributes", "ir", functions.drop_attributes, bulk=True),
    Strategy("inline_ir_functions", "ir", functions.inline),
    Strategy("call_the_primfunc_directly", "ir", kernels.call_directly),
    Strategy("unpack_tuples", "ir", relax.unpack_tuples, bulk=True),
    Strategy("relax.add_inputs", "ir", operands.fresh_inputs(relax_form.graphs), bulk=True),
    *(strategy for form in FORMS for strategy in _operands(*form)),
    Strategy("tir.feed_ones", "ir", kernels.feed("ones"), bulk=True),
    Strategy("tir.feed_zeros", "ir", kernels.feed("zeros"), bulk=True),
    Strategy("tir.feed_a_range", "ir", kernels.feed("arange"), bulk=True),
    Strategy("tir.feed_random_values", "ir", kernels.feed("random"), bulk=True),
    Strategy("te.skip_stages", "ir", te.skip_stages),
    Strategy("te.share_placeholders", "ir", te.share_placeholders),
    Strategy("te.drop_parameters", "ir", te.drop_parameters),
    Strategy("tir.drop_noise", "ir", tir.drop_noise, bulk=True),
    Strategy("tir.respell_jumps", "ir", tir.respell_jumps, bulk=True),
    Strategy("tir.drop_statements", "ir", tir.drop_statements),
    Strategy("tir.skip_stages", "ir", buffers.skip_stages),
    Strategy("tir.shrink_launches", "ir", tir.shrink_launches),
    Strategy("tir.use_whole_buffers", "ir", buffers.use_whole, bulk=True),
    Strategy("tir.unwrap_blocks", "ir", tir.unwrap_blocks, bulk=True),
    Strategy("tir.remove_loops", "ir", tir.remove_loops),
    Strategy("tir.make_loops_serial", "ir", tir.serialise_loops, bulk=True),
    Strategy("tir.use_constants", "ir", arithmetic.use_constants),
    Strategy("tir.use_operands", "ir", arithmetic.use_operands),
    Strategy("tir.drop_block_axes", "ir", tir.drop_axes),
    Strategy("tir.drop_parameters", "ir", buffers.drop_parameters, bulk=True),
    Strategy("tir.use_scalars", "ir", buffers.use_scalars, bulk=True),
    Strategy("tir.simplify_buffers", "ir", buffers.simplify),
    Strategy("both.drop_functions", "ir", pairs.in_both(functions.drop)),
    Strategy("both.cut", "ir", pairs.in_both(structure.cut(relax_form.graphs))),
    Strategy("both.bypass", "ir", pairs.in_both(structure.bypass(relax_form.graphs))),
    Strategy("both.drop_inputs", "ir", pairs.in_both(structure.drop_inputs(relax_form.graphs))),
    Strategy("both.drop_statements", "ir", pairs.in_both(tir.drop_statements)),
    Strategy("both.drop_attributes", "ir", pairs.in_both(functions.drop_attributes)),
    Strategy("fix_symbolic_dimensions", "ir", functions.fix_symbols),
    Strategy("pass_symbolic_dimensions", "ir", functions.pass_symbols),
    Strategy("onnx.initializers_to_inputs", "model", types.constants_to_inputs(onnx_form.graphs), bulk=True),
    Strategy("drop_layers", "model", layers.drop_layers),
    Strategy("delete_statements", "python", statements.delete),
    Strategy("use_seen_values", "python", seen.use_values, bulk=True),
    Strategy("unwrap_blocks", "python", statements.unwrap, sets_up=True),
    Strategy("drop_arguments", "python", expressions.drop_arguments),
    *(strategy for form in FORMS for strategy in _inputs(*form)),
    Strategy("torch.bypass_an_added_axis", "model", axes.bypass_added_axis),
    Strategy("torch.drop_the_first_axis", "model", axes.drop_first_axis),
    Strategy("respell_aten_calls", "model", aten.respell),
    Strategy("shorten_names", "python", naming.shorten),
    Strategy("drop_targets", "python", statements.drop_targets, bulk=True),
    Strategy("delete_imported_names", "python", statements.delete_imported_names, bulk=True),
    Strategy("merge_imports", "python", statements.merge_imports, bulk=True),
    Strategy("inline_variables_used_once", "python", inlining.variables_used_once),
    # Most edits from here on fail, and each later success would have them all tried again.
    Strategy("erase_types", "ir", relax.erase_types),
    Strategy("shrink_related_numbers", "python", literals.shrink_related),
    Strategy("shrink_equal_numbers", "python", literals.shrink_everywhere),
    Strategy("unpack_assignments", "python", statements.unpack_assignments, bulk=True),
    Strategy("inline_threads", "python", inlining.threads),
    Strategy("inline_classes", "python", inlining.classes),
    Strategy("inline_functions", "python", inlining.functions),
    Strategy("drop_declarations", "python", expressions.drop_declarations, bulk=True),
    Strategy("fold_constants", "python", expressions.fold, bulk=True),
    Strategy("drop_elements", "python", expressions.drop_elements),
    Strategy("hoist_expressions", "python", expressions.hoist),
    Strategy("shrink_literals", "python", literals.shrink),
    Strategy("drop_sizes", "python", expressions.drop_sizes),
    Strategy("tir.write_out_values", "ir", kernels.feed("real"), bulk=True),  # once the sizes are small
    Strategy("replace_random_tensors", "python", tensors.replace_random),
    Strategy("round_data", "python", tensors.round_data),
    Strategy("inline_variables", "python", inlining.variables),
    Strategy("inline_module_classes", "model", submodules.inline_classes),
    Strategy("use_a_layer", "model", layers.use_layer),
    Strategy("dynamo.compile_once", "model", dynamo.compile_once),
    Strategy("dynamo.use_a_function", "model", dynamo.use_a_function),
    Strategy("unwrap_the_module", "ir", functions.unwrap_module),
    Strategy("respell_as_te", "ir", te.respell),
    Strategy("name_loops", "passes", schedules.name_loops),
    Strategy("unwrap_a_lone_buffer", "python", kernels.unwrap_lone_argument),
    Strategy("use_a_named_pipeline", "passes", passes.use_pipeline),
    Strategy("delete_statements_alone", "python", statements.delete, tidy=False),
)

BY_ID = {strategy.id: strategy for strategy in STRATEGIES}


def strategies_for(chosen: Collection[str]) -> list[Strategy]:
    return [strategy for strategy in STRATEGIES if strategy.axis in chosen]
