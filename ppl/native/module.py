"""A routine as an LLVM module, with its two entry points.

`i32 @once(work, inputs, outputs)` returns 0, or 1 after a fault and -1 after a fatal one. It is a log-density as
the samplers want it: its first output is -inf unless all went well.
`void @batch(work, inputs, outputs, kept, count, seed, numbers)` runs a row at a time, and stops at a fatal fault.
Each row's outputs start `kept` after the last's, and so overwrite the rest of them. Those of a failed row are NaN.
"""

import math
from dataclasses import dataclass

from ppl.ir.statements import UNDEFINED, Block, Noise, Routine, parts
from ppl.native import random
from ppl.native.emitter import Emitter
from ppl.native.sharing import emit_shared, is_worth_sharing
from ppl.native.statements import emit
from ppl.native.storage import Storage
from ppl.native.text import ATTRIBUTES, Function, Value, integer, real

WORK, INPUTS, OUTPUTS = (Value("ptr", f"%{name}") for name in ("work", "inputs", "outputs"))


@dataclass(frozen=True)
class Module:
    text: str
    storage: Storage
    addresses: dict[str, int]
    can_be_helped: bool


def module_of(routine: Routine) -> Module:
    declarations: dict[str, str] = {}
    is_random = any(isinstance(part, Noise) for part in parts(routine.body))
    if is_random:
        random.definitions(declarations)
    emitter = _body(routine, declarations)
    declarations["body"] = emitter.code.text()
    declarations["run"] = _run(emitter.storage, declarations).text()
    functions = [_once(declarations).text(), _batch(routine, is_random, declarations).text()]
    return Module(
        "\n".join([*declarations.values(), *functions]), emitter.storage, emitter.addresses, "help" in declarations
    )


def _body(routine: Routine, declarations: dict[str, str]) -> Emitter:
    code = Function("", declarations)
    storage = Storage(routine, code)
    emitter = Emitter(code, storage)
    for name in routine.shapes:
        if name in routine.summed:
            code.clear(storage.locate(name).pointer, storage.size_of(name))
        elif name in routine.partial:
            storage.fill(name, UNDEFINED)
    for statement in routine.body:
        if isinstance(statement, Block) and is_worth_sharing(statement, storage):
            emit_shared(statement, emitter)
        else:
            emit([statement], emitter)
    storage.copy_out()
    code.do("ret i32 0")
    # Generators reach the random state through a pointer stored in it, so that one alone may alias.
    pointers = [f"ptr {'noalias' if number else ''} {each.name}" for number, each in enumerate(storage.parameters)]
    code.header = f"internal i32 @body({', '.join(pointers)}) alwaysinline {ATTRIBUTES}"
    return emitter


def _run(storage: Storage, declarations: dict[str, str]) -> Function:
    code = Function(f"internal i32 @run({WORK}, {INPUTS}, {OUTPUTS}) noinline {ATTRIBUTES}", declarations)
    pointers = [
        code.offset(Value("ptr", f"%{each.buffer}"), integer(each.offset))
        if isinstance(each.buffer, str)
        else code.convert("inttoptr", integer(each.buffer.ctypes.data), "ptr")
        for each in storage.parameters
    ]
    code.do(f"ret {code.call('i32', 'body', *pointers)}")
    return code


def _once(declarations: dict[str, str]) -> Function:
    code = Function(f"i32 @once({WORK}, {INPUTS}, {OUTPUTS})", declarations)
    status = code.call("i32", "run", WORK, INPUTS, OUTPUTS)
    total = code.load("double", OUTPUTS)
    failed = code.binary("icmp ne", status, Value("i32", "0"))
    with code.when(code.binary("or", failed, code.binary("fcmp uge", total, real(math.inf))), rarely=True):
        code.store(real(-math.inf), OUTPUTS)
    code.do(f"ret {status}")
    return code


def _batch(routine: Routine, is_random: bool, declarations: dict[str, str]) -> Function:
    kept, count, seed = (Value("i64", f"%{name}") for name in ("kept", "count", "seed"))
    numbers = Value("ptr", "%numbers")
    code = Function(f"void @batch({WORK}, {INPUTS}, {OUTPUTS}, {kept}, {count}, {seed}, {numbers})", declarations)
    with code.counting(integer(0), count) as row:
        inputs = code.offset(INPUTS, code.binary("mul", row, integer(routine.size(routine.inputs))))
        outputs = code.offset(OUTPUTS, code.binary("mul", row, kept))
        if is_random:
            code.call("void", "start_stream", WORK, seed, code.load("i64", code.offset(numbers, row)))
        status = code.call("i32", "run", WORK, inputs, outputs)
        with code.when(code.binary("icmp slt", status, Value("i32", "0")), rarely=True):
            code.leave(Value("void", ""))
        with code.when(code.binary("icmp ne", status, Value("i32", "0"))), code.counting(integer(0), kept) as column:
            code.store(real(math.nan), code.offset(outputs, column))
    code.do("ret void")
    return code
