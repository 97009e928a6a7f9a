"""Embed a sentence. It crashes only because `tokenizer` is imported before TVM."""

import json

import numpy as np
import tokenizer
import tvm
from tvm import te

ids = np.array(tokenizer.encode("reduce me"), "int32")
tokens = te.placeholder(ids.shape, "int32", name="tokens")
table = te.placeholder((64, 8), "float32", name="table")
vectors = te.compute((len(ids), 8), lambda i, j: table[tokens[i], j], name="vectors")
kernel = tvm.compile(te.create_prim_func([tokens, table, vectors]), "llvm")
arrays = [tvm.runtime.tensor(a) for a in (ids, np.eye(64, 8, dtype="float32"), np.zeros((len(ids), 8), "float32"))]
kernel(*arrays)
print(json.dumps(arrays[-1].numpy().tolist()))
