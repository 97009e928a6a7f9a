"""Record where a fatal signal struck, as library and offset, which works on stripped builds.

faulthandler runs first and writes the Python frames without needing the GIL. It then raises the signal again,
which reaches `_on_signal`. That one does need the GIL and may deadlock; the server notices and ends the process.
"""

from __future__ import annotations

import atexit
import ctypes
import faulthandler
import os
import signal
import sys
from typing import Any

from .. import events, protocol, state
from ..patching import wrap

WHERE_ARE_YOU = signal.SIGUSR2  # sent by the server before it ends a hang
_DEPTH = 2048  # a backtrace that fills this is a stack overflow
_SA_ONSTACK, _SA_NODEFER, _SA_RESETHAND = 0x08000000, 0x40000000, 0x80000000


class _Action(ctypes.Structure):
    _fields_ = (
        ("handler", ctypes.c_void_p),
        ("mask", ctypes.c_ulong * 16),
        ("flags", ctypes.c_uint),
        ("restorer", ctypes.c_void_p),
    )


class _Stack(ctypes.Structure):
    _fields_ = (("base", ctypes.c_void_p), ("flags", ctypes.c_int), ("size", ctypes.c_size_t))


_libc = ctypes.PyDLL(None)  # keeps the GIL during calls
_frames = (ctypes.c_void_p * _DEPTH)()
_stack = ctypes.create_string_buffer(1 << 20)
_enable_faulthandler = faulthandler.enable
_displaced: dict[int, _Action] = {}
_logs: dict[str, int] = {}
_pid = 0
_is_child = False


def _on_signal(number: int) -> None:
    if os.getpid() == _pid:
        count = _libc.backtrace(_frames, _DEPTH)
        # Frame 0 is this handler's trampoline or below it; the fault is just past the last trampoline.
        ours = _Action()
        _libc.sigaction(signal.SIGUSR2, None, ctypes.byref(ours))
        returns = [index for index in range(min(count, 64)) if _frames[index] == ours.restorer]
        first = returns[-1] + 1 if returns else 0
        _libc.backtrace_symbols_fd(
            ctypes.byref(_frames, first * ctypes.sizeof(ctypes.c_void_p)), count - first, _logs["native"]
        )
        if _is_child:
            events.emit(protocol.Crashed(number))
        os.write(2, protocol.CRASH_MARK.encode())
        if state.watch().tvm_backtrace and number in _displaced:
            _libc.sigaction(number, ctypes.byref(_displaced[number]), None)
            _libc["raise"](number)
            _libc.signal(number, None)
    _libc["raise"](number)


_HANDLER = ctypes.CFUNCTYPE(None, ctypes.c_int)(_on_signal)
_HANDLER_ADDRESS = ctypes.cast(_HANDLER, ctypes.c_void_p).value


def watch(is_child: bool) -> None:
    _open_logs(is_child)
    _libc.backtrace(_frames, 1)  # loads the unwinder now, not inside the handler
    if not is_child:
        faulthandler.register(WHERE_ARE_YOU, events.open_log("hang"), all_threads=True)
    wrap(faulthandler, "enable", _stay_enabled)
    sys.addaudithook(_rearm_after_loading)
    os.register_at_fork(after_in_child=_watch_forked_child)
    atexit.register(_stand_down)


def _stay_enabled(_plain: Any, *_args: Any, **_kwargs: Any) -> None:
    """The script's own call would send the Python frames of a crash to stderr, and not to our log."""


def _open_logs(is_child: bool) -> None:
    global _pid, _is_child
    _pid, _is_child = os.getpid(), is_child
    for name in ("native", "fault"):
        _logs[name] = events.open_log(f"{name}-child" if is_child else name)
    _arm()


def _watch_forked_child() -> None:
    if not events.is_own_work():
        _open_logs(is_child=True)


def _stand_down() -> None:
    """Our handler is Python code. Called after the interpreter has ended, it would turn any signal into a segfault."""
    global _pid
    _pid = 0
    faulthandler.disable()
    for number in events.FATAL_SIGNALS:
        _libc.signal(number, None)


_armed = _Action()


def _arm() -> None:
    current = {number: _Action() for number in events.FATAL_SIGNALS}
    for number, action in current.items():
        _libc.sigaction(number, None, ctypes.byref(action))
    _displaced.update({n: a for n, a in current.items() if a.handler and a.handler != _armed.handler})
    faulthandler.disable()
    ours = _Action(handler=_HANDLER_ADDRESS, flags=_SA_ONSTACK | _SA_NODEFER | _SA_RESETHAND)
    for number in events.FATAL_SIGNALS:
        _libc.sigaction(number, ctypes.byref(ours), None)
    _enable_faulthandler(_logs["fault"], all_threads=True)
    _libc.sigaltstack(ctypes.byref(_Stack(ctypes.addressof(_stack), 0, len(_stack))), None)
    _libc.sigaction(signal.SIGSEGV, None, ctypes.byref(_armed))


def _rearm_after_loading(event: str, _arguments: Any) -> None:
    """TVM installs its own handler as its library loads; take the signal back at the next chance."""
    if event in ("import", "ctypes.dlopen"):
        now = _Action()
        _libc.sigaction(signal.SIGSEGV, None, ctypes.byref(now))
        if now.handler != _armed.handler and os.getpid() == _pid:
            _arm()


def keep_from_pytest(plugin: Any) -> None:
    """Stop pytest from sending the Python frames of a crash to a file of its own."""
    for name in ("pytest_configure", "pytest_unconfigure"):
        vars(plugin).pop(name, None)
