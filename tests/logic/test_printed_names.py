import ast

from strategies.flatten.names import with_python_names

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
