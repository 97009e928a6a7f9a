import ast

from strategies.flatten.names import with_python_names
from strategies.flatten.origin import Usage
from strategies.flatten.tvmscript import origin
from strategies.shared.graphs import PrintedModule

PRINTED = """\
class Module:
    def {kernel}({first}: T.Buffer((2,)), {second}: T.Buffer((2,))):
        for i in range(2):
            with T.sblock("if"):
                if i > 0:
                    {second}[i] = {first}[i] + 1

    def {entry}({first}: R.Tensor((2,)), {third}: R.Tensor((2,))):
        gv = R.call_tir(cls.{kernel}, ({first},))
        {result}: R.Tensor((2,)) = R.add(gv, {third})
        return {result}
"""


def test_names_that_python_cannot_read_are_replaced_and_keywords_stay():
    printed = PRINTED.format(kernel="<lambda>", entry="my-fn_1", first="in", second="if", third="1x", result="is")
    repaired = PRINTED.format(kernel="lambda_", entry="my_fn_1", first="in_", second="if_", third="v1x", result="is_")
    assert with_python_names(printed) == repaired
    ast.parse(repaired)


def test_a_new_name_is_not_one_in_use():
    assert with_python_names("def a-b():\n    pass\ndef a_b():\n    pass").startswith("def a_b_():")


NUMERIC = """\
class Module:
    @T.prim_func
    def add({one}: T.Buffer((1,)), {other}: T.Buffer((1,))):
        view = T.decl_buffer((1,), data={one}.data)
        {other}[0] = {one}[0] + 1

    @R.function
    def main(x: R.Tensor((1,))):
        {one}: R.Tensor((1,)) = R.reshape(x, R.shape([1]))
        y = R.concat(({one}, {one}), axis=1)
        R.call_packed("check", {one}, 1)
        z = R.add({one}, R.const(1, "int32"))
        return {one}
"""


def test_a_variable_named_by_digits_is_told_from_a_number():
    assert with_python_names(NUMERIC.format(one="1", other="1_1")) == NUMERIC.format(one="v1", other="v1_1")


def flattened(home, decorator, signature, body="A[0] = 0"):
    head = (
        f"from __future__ import annotations\n\n# from {home}.script import tirx as T\n\n@T.ir_module\nclass Module:\n"
    )
    made = origin(
        PrintedModule(f"{head}    @T.{decorator}\n    def main{signature}:\n        {body}\n", (), True), Usage()
    )
    return "\n".join([*made.imports, *made.lines])


def test_type_parameters_are_declared_as_each_member_spells_them():
    text = flattened("tvm", "prim_func", "[n](A: T.Buffer((n,)))")
    assert "from typing import TypeVar" in text and "n = TypeVar('n')" in text and "def main(A" in text
    text = flattened("tvm_tirx", "function", "[n, m: T.int64](A: T.Tensor((n, m)))")
    assert text.startswith(
        "from __future__ import annotations\nfrom tvm_tirx.script import tirx as T\nn = T.dynamic('n')"
    )
    assert "m = T.dynamic('m', T.int64)" in text and text.count("__future__") == 1


def test_only_a_symbolic_signature_postpones_annotations():
    assert "__future__" in flattened("tvm", "prim_func", "(A: T.Buffer(('n',)))")
    assert "__future__" not in flattened("tvm", "prim_func", "(A: T.Buffer((T.int64(2),)))")


def test_the_checks_of_a_packed_function_parse_again():
    assert "metadata" not in flattened(
        "tvm", "prim_func", "()", "assert c, ('TypeError', [metadata['ir.StringImm'][0]])"
    )
    text = flattened("tvm", "prim_func", "()", "p = T.if_then_else(c, a, T.tvm_struct_get(b, T.handle().ty))")
    assert "T.call_intrin(T.handle().ty, T.if_then_else(c, 0, 1).op.name, c, a, " in text


def test_a_wide_symbol_is_not_quoted():
    text = flattened("tvm", "prim_func", "(A: T.Buffer(('n * 2',), 'int8'))", "n = T.int64()")
    assert "(A_handle: T.handle)" in text and "A = T.match_buffer(A_handle, (n * 2,), 'int8')" in text
