"""No run changes anything of the user's. Every folder at risk here is one that the test makes."""

import os
import pathlib
import random
import shutil
import stat
import tempfile

import pytest
from support.commands import ROOT, SEGFAULT, UNCONFINED, WITHOUT_OVERLAYS, Workplace, lines

NOBODY = 65534
# Root's own Python may lie where nobody else can enter, so the process keeps the right to read, and no other.
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
KEEP_READING = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
ACTIONS = [
    "open(base + {file!r}, 'w').write('new')",
    "open(base + {file!r}, 'a').write('more')",
    "open(base + 'tmp', 'w').close(); os.replace(base + 'tmp', base + {file!r})",
    "os.rename(base + {file!r}, base + {file!r} + '.old'); open(base + {file!r}, 'w').close()",
    "os.chmod(base + {file!r}, 0o600)",
    "os.remove(base + {file!r}); open(base + {file!r}, 'x').close()",
    "shutil.rmtree(base + 'cache', ignore_errors=True); os.makedirs(base + 'cache', exist_ok=True)",
    "os.system('echo more >> ' + base + {file!r})",
    "os.system('chmod -R go-r ' + base + {file!r})",
    "os.system('rm -rf ' + base + 'cache')",
    "subprocess.run(['mv', base + 'spare', base + {file!r} + '.moved'])",
]


@pytest.fixture(params=["overlays", "no overlays", "overlays, no root", "no overlays, no root"])
def confined(request, bare_python):
    """A workplace, and beside it a folder of the user's files."""
    root = pathlib.Path(tempfile.mkdtemp())
    place, base = Workplace(root, bare_python), root / "base"
    for name in ("thesis.txt", "papers/draft.tex", "cache/entry", "spare"):
        (base / name).parent.mkdir(parents=True, exist_ok=True)
        (base / name).write_text(f"years of work on {name}")
    place.environment["HOME"] = str(base)
    if "no overlays" in request.param:
        place.patch(WITHOUT_OVERLAYS)
    if "no root" in request.param and os.geteuid() == 0:
        _hand_to_nobody(place, root)
    yield place, base
    place.close()
    shutil.rmtree(root)


def _hand_to_nobody(place, root):
    for package in ("reducer", "strategies"):
        shutil.copytree(ROOT / package, root / "installed" / package)
    place.environment["PYTHONPATH"] = str(root / "installed")
    place.python = shutil.which("python3", path="/usr/bin:/usr/local/bin")
    place.command = [*AS_NOBODY, *KEEP_READING, *place.command]
    for path in (root, *root.rglob("*")):
        os.chown(path, NOBODY, NOBODY)


def state(folder):
    return {
        path: (stat.S_IMODE(path.stat().st_mode), path.stat().st_mtime_ns, path.is_file() and path.read_text())
        for path in (folder, *folder.rglob("*"))
    }


@pytest.mark.parametrize("seed", range(2))
def test_a_script_that_changes_files_reduces_and_changes_none(confined, seed):
    place, base = confined
    rng, before = random.Random(seed), state(base)
    actions = [each.format(file=rng.choice(["thesis.txt", "papers/draft.tex"])) for each in rng.sample(ACTIONS, 8)]
    head = ["import ctypes, os, shutil, subprocess", f"base = {f'{base}/'!r}"]
    place.write("\n".join([*head, *actions, "ctypes.string_at(0 * os.system('rm -rf ' + base + 'build'))"]))
    place.reduce(degraded=["confining subprocesses"])
    assert lines(place.repro) == lines(SEGFAULT)
    assert state(base) == before
    assert not list(place.temporary.iterdir())


BACKEND = """
import contextlib, os
for change in (lambda: open({base!r} + "/thesis.txt", "w"), lambda: os.system("rm -r {base}/papers")):
    with contextlib.suppress(OSError):
        change()
IS_FAST = "FAST" in os.environ
"""


def test_the_fork_server_is_confined_too(confined):
    """It preloads the module, and repeats the script's settings, since the failure needs them first."""
    place, base = confined
    (base / "backend.py").write_text(BACKEND.format(base=str(base)))
    place.environment["PYTHONPATH"] = f"{place.environment.get('PYTHONPATH', base)}:{base}"
    before = state(base)
    place.write("""
        import os
        os.environ["FAST"] = "1"
        log = open(os.environ["HOME"] + "/spare", "w")
        import backend
        backend.IS_FAST and os.abort()
    """)
    place.reduce(degraded=["confining subprocesses"])
    assert place.result["forked"]
    assert "open" not in place.repro
    assert state(base) == before


def test_where_nothing_confines_a_program_preloading_still_writes_no_file(place, tmp_path):
    place.patch(UNCONFINED)
    (site := tmp_path / "site").mkdir()
    (site / "backend.py").write_text("open(__file__ + '.log', 'w').close()")
    place.environment["PYTHONPATH"] = str(site)
    place.write(f"import backend\n{SEGFAULT}")
    assert "SIGSEGV" in place.reduce("--check").stdout
    assert [path.name for path in site.iterdir()] == ["backend.py"]


def test_a_compilers_cache_is_where_its_subprocess_looks(confined):
    place, _ = confined
    place.write("""
        import os
        cache = os.environ.get("TILELANG_CACHE_DIR", os.path.expanduser("~/cache"))
        os.makedirs(cache, exist_ok=True)
        open(cache + "/kernel.c", "w").close()
        os.system(f"cp {cache}/kernel.c {cache}/kernel.so") or os.abort()
    """)
    assert "SIGABRT" in place.reduce("--check").stdout


def test_what_a_script_writes_it_can_read_back(confined):
    place, base = confined
    before = state(base)
    place.write("""
        import ctypes, os, pathlib, shutil, tempfile
        cache = pathlib.Path.home() / "cache"
        shutil.rmtree(cache)
        cache.mkdir()
        with tempfile.NamedTemporaryFile("w", dir=cache, delete=False) as file:
            file.write("string_at")
        os.replace(file.name, cache / "name")
        if os.listdir(cache) == ["name"] and (cache / "name").read_text() == "string_at":
            ctypes.string_at(0)
    """)
    assert "SIGSEGV" in place.reduce("--check").stdout
    assert state(base) == before


def test_files_beside_the_script_are_real_and_stay_as_they_are(confined):
    place, _ = confined
    weights = place.write("0" * 500_000, "weights.bin")
    place.write("""
        import ctypes, os
        if not os.path.islink("weights.bin") and os.stat("weights.bin").st_nlink == 1:
            ctypes.string_at(0)
    """)
    assert "SIGSEGV" in place.reduce("--check").stdout
    assert weights.stat().st_size == 500_000


def test_allow_write_is_the_real_thing(place, tmp_path):
    (tmp_path / "logs").mkdir()
    place.write(f"open({str(tmp_path / 'logs' / 'run')!r}, 'w').write('ran')\n{SEGFAULT}")
    place.reduce("--check", "--allow-write", tmp_path / "logs")
    assert (tmp_path / "logs" / "run").read_text() == "ran"


def test_a_subprocess_reads_back_what_it_wrote(place, tmp_path):
    place.write(f"import ctypes, os\nos.system('echo > {tmp_path}/x && test -e {tmp_path}/x') or ctypes.string_at(0)")
    assert "SIGSEGV" in place.reduce("--check").stdout
    assert not (tmp_path / "x").exists()


def test_where_nothing_confines_a_program_a_candidate_starts_only_what_the_input_did(place, tmp_path):
    place.patch(UNCONFINED)
    log = tmp_path / "calls"
    place.write(f'#!/bin/sh\necho "$@" >> {log}', "bin/tidy").chmod(0o755)
    place.environment["PATH"] = f"{place.folder / 'bin'}:{os.environ['PATH']}"
    place.write("""
        import ctypes, os, subprocess
        print("cleaning")
        os.environ["OLD"] = "old"
        base = "work/"
        status = os.system("tidy " + base + "build") + os.system("tidy " + base + "$OLD")
        status += subprocess.run(["tidy", base + "cache"]).returncode
        ctypes.string_at(status)
    """)
    done = place.reduce("-v", degraded=["confining subprocesses"])
    assert done.stderr.index("this kernel cannot confine them") < done.stderr.index("tokens after")
    assert lines(place.repro) == lines(SEGFAULT)
    assert set(log.read_text().splitlines()) == {"work/build", "work/old", "work/cache"}


def test_a_program_that_the_failure_needs_keeps_its_arguments_but_for_scratch_paths(place):
    place.patch(UNCONFINED)
    place.write("""
        import subprocess, tempfile
        print("starting")
        subprocess.run(["sh", "-c", "kill -SEGV $PPID", "unneeded", tempfile.mkdtemp()])
    """)
    place.reduce(degraded=["confining subprocesses"])
    assert "unneeded" in place.repro and "print" not in place.repro


def test_a_write_that_we_refused_is_named_as_ours(place, tmp_path):
    place.patch(WITHOUT_OVERLAYS)
    place.write(f"import subprocess\nsubprocess.run(['mkdir', {str(tmp_path / 'made')!r}], check=True)")
    assert "--allow-write" in place.reduce("--check", code=1).stderr


@pytest.mark.parametrize("allowed", ["cache", "cache/deep", "."])
def test_allow_write_takes_a_relative_path(confined, allowed):
    place, base = confined
    (deep := place.folder / "cache" / "deep").mkdir(parents=True)
    os.chown(deep, base.stat().st_uid, base.stat().st_gid)
    place.write(f"open('cache/deep/kept', 'w').close()\n{SEGFAULT}")
    place.reduce("--check", "--allow-write", allowed)
    assert (deep / "kept").exists()


def test_relative_links_lead_where_they_do_by_hand(confined):
    place, _ = confined
    (place.folder / "data").mkdir()
    (place.folder / "papers").symlink_to("../base/papers")
    (place.folder / "data" / "thesis").symlink_to("../../base/thesis.txt")
    place.write(f"open('papers/draft.tex'), open('data/thesis')\n{SEGFAULT}")
    assert "SIGSEGV" in place.reduce("--check").stdout


def test_roundabout_paths_lead_to_the_private_copy_too(confined):
    place, base = confined
    (place.folder / "link").symlink_to(base / "papers")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as corpus:
        (pathlib.Path(corpus) / "seed").write_text("found overnight")
        for path in (corpus, f"{corpus}/seed"):
            os.chown(path, base.stat().st_uid, base.stat().st_gid)
        before = state(base), state(pathlib.Path(corpus))
        place.write(f"""
            import ctypes, os
            os.remove("link/../spare")
            os.open("thesis.txt", os.O_WRONLY | os.O_TRUNC, dir_fd=os.open({str(base)!r}, os.O_RDONLY))
            os.remove({corpus!r} + "/seed")
            ctypes.string_at(0)
        """)
        assert "SIGSEGV" in place.reduce("--check").stdout
        assert (state(base), state(pathlib.Path(corpus))) == before
