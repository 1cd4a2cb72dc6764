"""LLVM text to object code, and object code to callable addresses."""

import sys
import threading
from collections.abc import Mapping
from functools import cache, lru_cache

import llvmlite
import llvmlite.binding as llvm
from llvmlite.binding.newpassmanagers import NewPassManager

# LLVM's contexts and its table of symbols are shared by the whole process.
_LOCK = threading.RLock()
LONGEST_UNROLLED = 500_000  # characters. Beyond, unrolling can take minutes, and the rest over a second
KEPT_MODULES = 16  # data are passed by pointer, so a refit to data of the same sizes most often has the same text
VERSION = llvmlite.__version__
# All that the code may call without giving its address, and that LLVM may make of that. Any other name would crash.
C_LIBRARY = {
    *("exp", "exp2", "expm1", "log", "log1p", "pow", "ldexp", "sqrt", "lgamma", "erf", "erfc"),
    *("sin", "cos", "tan", "atan", "tanh", "floor", "ceil", "rint", "fmod", "memcpy", "memmove", "memset"),
}


@cache
def processor() -> tuple[str, str, str]:
    """The triple, name and features of the processor that code is compiled for."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def check_system() -> None:
    """Raises the reason, if this process cannot run the code."""
    if sys.maxsize < 2**32 or sys.byteorder != "little":
        raise RuntimeError("it needs a 64-bit, little-endian processor")
    llvm.check_jit_execution()
    with _LOCK, llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine(0)):  # which loads the process's symbols
        if missing := sorted(name for name in C_LIBRARY if not llvm.address_of_symbol(name)):
            raise RuntimeError(f"LLVM cannot find {', '.join(missing)} in the C library")


def _machine(level: int) -> llvm.TargetMachine:
    triple, name, features = processor()
    return llvm.Target.from_triple(triple).create_target_machine(name, features, opt=level, jit=True)


def compile_object(text: str) -> bytes:
    if len(text) < LONGEST_UNROLLED:
        return _compiled_lately(text)
    from ppl.native.children import object_code_from

    return object_code_from(__name__, text)


@lru_cache(maxsize=KEPT_MODULES)
def _compiled_lately(text: str) -> bytes:
    return compile_here(text)


def compile_here(text: str, level: int = 2, vectorise: bool = False) -> bytes:
    """Optimise a module at that level (0 to 3), and return its object code. A model's code comes in vectors already."""
    with _LOCK, llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        machine = _machine(level)
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        module.verify()
        tuning = llvm.create_pipeline_tuning_options(speed_level=level)
        tuning.loop_vectorization = tuning.loop_interleaving = vectorise
        tuning.loop_unrolling = vectorise or len(text) < LONGEST_UNROLLED
        builder = llvm.create_pass_builder(machine, tuning)
        passes = builder.getModulePassManager()
        passes.run(module, builder)
        NewPassManager._dispose(passes)  # llvmlite 0.50 never does, since another base class hides this method
        passes.detach()
        return bytes(machine.emit_object(module))


class Library:
    """Object code in memory. Its addresses are good for as long as this object lives."""

    def __init__(self, code: bytes, symbols: Mapping[str, int]) -> None:
        """`symbols` gives the address of every function that the code calls, beyond C's own library."""
        with _LOCK:
            for name, address in symbols.items():
                llvm.add_symbol(name, address)
            # In the global context: the cycle collector might free a context of its own before the engine.
            self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine(0))
            self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
            self._engine.finalize_object()

    def address(self, name: str) -> int:
        with _LOCK:
            return int(self._engine.get_function_address(name))


if __name__ == "__main__":
    from ppl.native.children import send

    send(compile_here(sys.stdin.buffer.read().decode()))
