"""A stand-in for a package whose library, loaded globally, takes a symbol from TVM. It needs a C compiler."""

import ctypes
import os
import subprocess
import tempfile

with tempfile.TemporaryDirectory() as folder:
    source = os.path.join(os.path.dirname(os.path.abspath(__file__)), "tokenizer.c")
    library = os.path.join(folder, "libtokenizer.so")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
    ctypes.CDLL(library, ctypes.RTLD_GLOBAL)


def encode(text):
    return [ord(letter) % 64 for letter in text]
