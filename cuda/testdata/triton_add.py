"""Has Triton compile a vector add. Usage: triton_add.py FOLDER CAPABILITY HAS_GPU"""

import json
import pathlib
import sys
import traceback

try:
    import triton
    import triton.language as tl
except ImportError:
    traceback.print_exc()
    sys.exit(77)

BLOCK = 256


@triton.jit
def add(x, y, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = i < n
    tl.store(out + i, tl.load(x + i, mask=inside) + tl.load(y + i, mask=inside), mask=inside)


def by_calling():
    import torch

    n = 1000  # Triton would specialise for 1 or a multiple of 16
    x = torch.ones(n, device="cuda")
    kernel = add[(triton.cdiv(n, BLOCK),)](x, x, torch.empty_like(x), n, BLOCK=BLOCK)
    torch.cuda.synchronize()
    return kernel


def ahead_of_time():
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    signature = {"x": "*fp32", "y": "*fp32", "out": "*fp32", "n": "i32", "BLOCK": "constexpr"}
    return triton.compile(ASTSource(add, signature, {"BLOCK": BLOCK}), target=GPUTarget("cuda", int(sys.argv[2]), 32))


try:
    kernel = by_calling() if sys.argv[3] == "true" else ahead_of_time()
except Exception:  # a call also needs torch, a C compiler and Python's headers
    traceback.print_exc()
    kernel = ahead_of_time()

folder, meta = pathlib.Path(sys.argv[1]), kernel.metadata
(folder / "add.cubin").write_bytes(kernel.asm["cubin"])
(folder / "add.json").write_text(json.dumps({
    "Version": triton.__version__,
    "Name": meta.name,
    "Warps": meta.num_warps,
    "Shared": meta.shared,
    "Scratch": getattr(meta, "global_scratch_size", 0) + getattr(meta, "profile_scratch_size", 0),
    "Block": BLOCK,
}))
