"""Compile the kernels with Numba, and write their object code to standard output. `loader` runs this as a program."""

from collections.abc import Callable
from importlib import import_module

import llvmlite.binding as llvm
import numba

from ppl.inference.kernels.layout import ENTRIES
from ppl.native import jit
from ppl.native.children import send


def _entry(name: str, run: Callable[[int], None]) -> llvm.ModuleRef:
    compiled = numba.cfunc("void(int64)")(lambda address: run(address))
    module = llvm.parse_assembly(compiled.inspect_llvm())
    for symbol in (*module.functions, *module.global_variables):
        if symbol.name == compiled.native_name:
            symbol.name = f"pml_{name}"
        elif not symbol.is_declaration:
            symbol.linkage = "internal"
    return module


def _optimise(module: llvm.ModuleRef) -> None:
    """No kernel raises. Once LLVM has seen that, nothing refers to Python or to Numba's run-time library."""
    tuning = llvm.create_pipeline_tuning_options(speed_level=3)
    tuning.loop_unrolling = tuning.loop_vectorization = False
    builder = llvm.create_pass_builder(llvm.Target.from_default_triple().create_target_machine(), tuning)
    builder.getModulePassManager().run(module, builder)
    for function in module.functions:
        if not function.is_declaration:
            function.add_function_attribute("optsize")  # most vectors are short, and unrolled loops are slow to enter


def check_symbols(module: llvm.ModuleRef) -> None:
    """Loading code that calls an unknown function would crash the process."""
    declared = {symbol.name for symbol in (*module.functions, *module.global_variables) if symbol.is_declaration}
    unknown = sorted(name for name in declared - jit.C_LIBRARY if not name.startswith("llvm."))
    if unknown:
        raise RuntimeError(f"the kernels refer to {', '.join(unknown)}")


def build() -> bytes:
    module, *others = (_entry(name, import_module(f"ppl.inference.kernels.{name}").run) for name in ENTRIES)
    for other in others:
        module.link_in(other)
    _optimise(module)
    check_symbols(module)
    return jit.compile_here(str(module), level=3, vectorise=True)


if __name__ == "__main__":
    send(build())
