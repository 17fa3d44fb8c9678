"""Builds a kernel with llvmlite and compiles it: `saxpy.py ARCH FOLDER` writes the results."""

import json
import sys
from pathlib import Path

from llvmlite import ir

import ompir


def saxpy() -> ir.Module:
    """`y[i] += a * x[i]` for each `i` below `n`, with a thread for each."""
    module = ir.Module(name="saxpy")
    i32, f32 = ir.IntType(32), ir.FloatType()
    signature = ir.FunctionType(ir.VoidType(), [i32, f32, f32.as_pointer(), f32.as_pointer()])
    kernel = ir.Function(module, signature, name="saxpy")
    kernel.calling_convention = "ptx_kernel"
    n, a, x, y = kernel.args
    n.name, a.name, x.name, y.name = "n", "a", "x", "y"
    b = ir.IRBuilder(kernel.append_basic_block("entry"))
    block, size, thread = (
        b.call(ir.Function(module, ir.FunctionType(i32, []), f"llvm.nvvm.read.ptx.sreg.{name}"), [])
        for name in ("ctaid.x", "ntid.x", "tid.x")
    )
    i = b.add(b.mul(block, size), thread)
    with b.if_then(b.icmp_signed("<", i, n)):
        x_i, y_i = b.gep(x, [i]), b.gep(y, [i])
        b.store(b.fadd(b.fmul(a, b.load(x_i)), b.load(y_i)), y_i)
    b.ret_void()
    return module


if __name__ == "__main__":
    arch, folder = sys.argv[1], Path(sys.argv[2])
    compiled = ompir.compile(str(saxpy()), arch=arch)
    (folder / "code").write_bytes(compiled.image or compiled.assembly.encode())
    (folder / "launch.json").write_text(json.dumps(compiled.launch))
