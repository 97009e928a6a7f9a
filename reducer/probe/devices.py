"""What a GPU changes: a fork cannot use a driver that was started before it, and a kernel fails after its call."""

from __future__ import annotations

import contextlib
import ctypes
import os
import sys
from collections.abc import Iterable, Iterator
from typing import Any

_TORCH_BACKENDS = ("cuda", "xpu")


def _torch_backends() -> list[Any]:
    return [sys.modules[name] for name in (f"torch.{each}" for each in _TORCH_BACKENDS) if name in sys.modules]


def is_started() -> bool:
    """Say whether this process has started a GPU's driver, without starting it."""
    if any(backend.is_initialized() for backend in _torch_backends()):
        return True
    try:  # TVM starts it without torch, as soon as a CUDA target is made
        driver = ctypes.CDLL("libcuda.so.1", mode=os.RTLD_NOLOAD)
    except OSError:
        return False
    return bool(driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int())) == 0)  # it is an error before `cuInit`


@contextlib.contextmanager
def _replaced(owner: Any, name: str, value: Any) -> Iterator[None]:
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)


@contextlib.contextmanager
def hidden_from_torch() -> Iterator[None]:
    """Decomposing a program saves the random state of each GPU that torch sees, which starts its driver."""
    with contextlib.ExitStack() as stack:
        for backend in _torch_backends():
            stack.enter_context(_replaced(backend, "is_available", lambda: False))
        yield


@contextlib.contextmanager
def without_tf32() -> Iterator[None]:
    """On a GPU, PyTorch by default rounds a convolution's float32 operands to ten bits. A reference must not."""
    torch = sys.modules["torch"]
    cudnn, matmul = torch.backends.cudnn, torch.backends.cuda.matmul
    settings: list[tuple[Any, str, Any]]
    if not torch.cuda.is_initialized():
        settings = []
    elif hasattr(cudnn, "conv"):  # since torch 2.9
        settings = [(owner, "fp32_precision", "ieee") for owner in (cudnn.conv, cudnn.rnn, matmul)]
    else:
        settings = [(owner, "allow_tf32", False) for owner in (cudnn, matmul)]
    with contextlib.ExitStack() as stack:
        for setting in settings:
            stack.enter_context(_replaced(*setting))
        yield


def fault_on(tensors: Iterable[Any]) -> Exception | None:
    """Wait for the kernels on these tensors' devices, and return the error of one that has failed."""
    for tensor in tensors:
        device, is_torchs = getattr(tensor, "device", None), getattr(tensor, "is_cuda", False)
        try:
            if is_torchs:
                sys.modules["torch"].cuda.synchronize(device)
            elif device is not None and hasattr(device, "sync"):
                device.sync()
        except Exception as error:  # TVM and torch each raise their own kind
            return error
    return None
