"""From traces to places, on a package of a few lines."""

import ctypes.util
from dataclasses import replace

import pytest
from support.sightings import error, row

from reducer.experiments.traces import Trace, Traces
from reducer.findings.places import libraries, python_source, ranking
from reducer.judging import frames
from reducer.judging.outcome import Outcome
from reducer.judging.verdict import Answer
from reducer.probe.protocol import Began, Covered, Ended, Work

SOURCE = """\
class Importer:
    def shared(self, node):
        first = node.args
        second = node.kwargs
        return first, second

    def _relu(self, node):
        return self.shared(node)

    def _abs(self, node):
        return self.shared(node)

    def _pad(self, node):
        args = self.shared(node)
        return widths(args)


def widths(args):
    if args:
        return [each for each in args]
    return []
"""
PAD = Work("converter", "pad")


@pytest.fixture
def file(tmp_path):
    (path := tmp_path / "python" / "tvm" / "frontend" / "importer.py").parent.mkdir(parents=True)
    path.write_text(SOURCE)
    return str(path)


def trace(*events):
    return Trace(row("dtype", "int8", Answer.PASSES), Outcome(0, False, "", 0.0, events=events))


def ran(file, last):
    return trace(Covered(PAD, file, (14, 15), 0), Covered(PAD, file, (3, 4, 5), 1), Covered(PAD, file, (19, last), 1))


def ranked(failing, *passing, stack=()):
    found = ranking.ranked(Traces(failing, error("x"), passing), [PAD], list(stack))
    return [(each.function.name, each.line) for each in found]


def test_the_converter_comes_before_the_helpers_that_others_share_and_no_line_is_guessed(file):
    assert ranked(ran(file, 20), ran(file, 20)) == [
        ("Importer._pad", None),
        ("widths", None),
        ("Importer.shared", None),
    ]


def test_a_line_that_only_the_repro_runs_comes_first(file):
    assert ranked(ran(file, 20), ran(file, 21), ran(file, 21))[0] == ("widths", 20)


def test_a_function_on_the_stack_comes_first_with_its_line(file):
    stack = [frames.Frame(file, 20, "widths"), frames.Frame(file, 15, "_pad")]
    assert ranked(ran(file, 20), stack=stack)[:2] == [("widths", 20), ("Importer._pad", 15)]


def test_a_place_has_its_path_in_the_repository_and_its_line_marked(file, tmp_path):
    place = python_source.place(file, 15, [tmp_path / "python" / "tvm"], "Because.")
    assert (place.file, place.function) == ("python/tvm/frontend/importer.py", "Importer._pad")
    assert place.excerpt.splitlines()[0].endswith("def _pad(self, node):")
    assert [line.split()[1] for line in place.excerpt.splitlines() if line.startswith(">")] == ["15"]


def test_the_work_that_failed_is_the_innermost_and_not_one_that_was_got_past():
    outer, other = Work("call", "from_onnx"), Work("converter", "relu")
    failed = [Began(outer), Began(PAD), Ended(PAD, "failed")]
    assert trace(*failed, Ended(outer, "failed")).interrupted == PAD
    assert trace(*failed, Began(other)).interrupted == other
    assert trace(Began(outer), Began(PAD), Ended(PAD, "done"), Ended(outer, "done")).interrupted is None


FILES = ["src/relax/transform/fuse_ops.cc", "src/tirx/transform/simplify.cc", "src/te/operation/create_primfunc.cc"]
FILES += ["src/compact_buffer_region.cc", "src/transform/infer_layout.cc", "src/ascend/transform/infer_layout.cc"]


@pytest.mark.parametrize(
    ("name", "folders", "index"),
    [
        ("FuseOps", ["relax"], 0),
        ("FuseOpsByPattern", [], 0),
        ("create_prim_func", ["te"], 2),
        ("CompactBufferSize", [], 3),
    ],
)
def test_a_file_that_is_named_after_a_step(name, folders, index):
    assert libraries.named_after(name, FILES, folders) == FILES[index]


@pytest.mark.parametrize(
    ("name", "folders"), [("simplify", ["arith"]), ("StmtSimplify", []), ("Fuse", []), ("InferLayout", [])]
)
def test_a_like_name_is_not_enough(name, folders):
    assert libraries.named_after(name, FILES, folders) is None


def test_a_function_is_found_by_its_address_and_no_file_is_made_up():
    libc = ctypes.CDLL(ctypes.util.find_library("c"))
    loaded = (ctypes.c_void_p * 4)()  # the file, its base, the symbol's name and its address
    assert libc.dladdr(libc.qsort_r, loaded)
    offset = loaded[3] - loaded[1]
    library = libraries.Library(ctypes.string_at(loaded[0]).decode())
    assert (library.function_at(offset + 4), library.file_at(offset + 4)) == ("qsort_r", None)


def test_a_frame_with_a_name_gets_its_offset_from_its_neighbours():
    backtrace = "/l/libtvm.so(_Z1fv+0x10)[0x5110]\n/l/libc.so.6(+0x9)[0x9009]\n/l/libtvm.so(+0x300)[0x5300]"
    assert [each.offset for each in frames.addresses(backtrace)] == [0x110, 0x300]


def test_only_tvms_first_words_make_a_feature_request():
    declined = error("Got unsupported ScalarType")
    assert declined.is_declined
    assert not replace(declined, is_tvms_words=False).is_declined
    assert not replace(declined, earlier=("RuntimeError: Data is not aligned",)).is_declined


def test_the_paths_in_a_library_are_found_wherever_a_piece_of_it_ends(tmp_path):
    paths = [f"src/tir/transforms/pass_{number}.cc" for number in range(30_000)]
    (library := tmp_path / "libtvm.so").write_bytes(
        bytes(64) + "".join(f"/project/{each}\0" for each in paths).encode()
    )
    assert libraries.Library(str(library)).files == sorted(paths)


def test_a_line_that_hands_on_its_parameters_has_not_made_them(file):
    assert [python_source.only_forwards(file, line) for line in (8, 15)] == [True, False]
