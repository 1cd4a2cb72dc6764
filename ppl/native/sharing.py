"""Lets spare threads share a large plate.

Such a plate is always cut into the same parts, whose sums are kept apart and added in order, so the result does not
depend on who runs which. The caller posts the job in the workspace and takes parts itself, as does any thread
in `@help`.
"""

from collections.abc import Collection
from dataclasses import replace

from ppl.ir.cost import cost
from ppl.ir.expressions import Expr, Fault, fresh
from ppl.ir.plates import is_plate, summed_across
from ppl.ir.statements import Block, For, Noise, parts, written
from ppl.library.functions import minimum
from ppl.native.emitter import Emitter
from ppl.native.procedures.assembly import Foreign
from ppl.native.statements import emit_loop
from ppl.native.storage import JOB_AT, WORKSPACE, Location, Storage
from ppl.native.text import ATTRIBUTES, LANES, Function, Value, integer
from ppl.native.vectors import suits_vectors

PARTS = 16
LEAST_COST = 1e6  # of a plate that is worth it
TASK, POINTERS, LEFT, DONE, FIRST_FAILED, DISMISSED = range(JOB_AT, JOB_AT + 6)
PART, NOWHERE = Value("i64", "%part"), Value("ptr", "null")


class _Borrowed(Storage):
    """The arrays of the function that posts the job, each by a parameter."""

    def __init__(self, lender: Storage, code: Function) -> None:
        self._lender, self._code = lender, code
        self.pointers: dict[Value, tuple[str, Value]] = {}

    def locate(self, array: str, along: int | None = None) -> Location:
        lent = self._lender.locate(array, along)
        _, own = self.pointers.setdefault(lent.pointer, (array, Value("ptr", f"%a{len(self.pointers)}")))
        return replace(lent, pointer=own)

    def size_of(self, array: str) -> int:
        return self._lender.size_of(array)

    def record_at(self, fault: Fault, shown: int) -> int:
        return self._lender.record_at(fault, shown)


def is_worth_sharing(statement: Block, storage: Storage) -> bool:
    if not isinstance(loop := statement.scope, For):
        return False
    if (loop.passes or 0) < 4 * PARTS * LANES or (work := cost([statement])) < LEAST_COST or not is_plate(statement):
        return False
    is_plain = not any(isinstance(part, Noise | Foreign) for part in parts(statement.body))
    return is_plain and 10 * PARTS * sum(map(storage.size_of, summed_across(statement))) < work


def emit_shared(plate: Block, emitter: Emitter) -> None:
    code, storage, summed = emitter.code, emitter.storage, summed_across(plate)
    name = f"plate_{code.label()}"
    borrowed = _part(name, plate, summed, emitter)
    strides = {array: -(-storage.size_of(array) // LANES) * LANES for array in summed}
    partials = {array: storage.scratch(PARTS * strides[array]) for array in summed}
    pointers = code.slot(f"[{len(borrowed.pointers)} x ptr]")
    for position, (lent, (array, _)) in enumerate(borrowed.pointers.items()):
        code.store(partials.get(array, lent), code.offset(pointers, integer(position)))
    _task(name, [strides.get(array, 0) for array, _ in borrowed.pointers.values()], code.declarations)
    _workers(code.declarations)

    for field, value in (TASK, Value("ptr", f"@{name}.task")), (POINTERS, pointers), (DONE, integer(0)):
        code.store(value, _field(code, field))
    code.store(integer(PARTS), _field(code, FIRST_FAILED))
    code.do(f"store atomic {integer(PARTS)}, {_field(code, LEFT)} release, align 8")
    code.call("void", "take_parts", WORKSPACE)
    with code.forever() as after:
        code.leave_unless(code.binary("icmp slt", _latest(code, DONE), integer(PARTS)), after)
    failed = _latest(code, FIRST_FAILED)
    with code.when(code.binary("icmp slt", failed, integer(PARTS)), rarely=True):
        code.leave(code.call("i32", f"{name}.task", WORKSPACE, pointers, failed))  # again, to record its fault
    for array in summed:
        with code.counting(integer(0), integer(PARTS)) as part:
            own = code.offset(partials[array], code.binary("mul", part, integer(strides[array])))
            with code.counting(integer(0), integer(storage.size_of(array))) as element:
                total, amount = code.offset(storage.locate(array).pointer, element), code.offset(own, element)
                code.store(code.binary("fadd", code.load("double", total), code.load("double", amount)), total)
    emitter.forget(written([plate]))


def _part(name: str, plate: Block, summed: Collection[str], outer: Emitter) -> _Borrowed:
    """Defines the function that runs one part."""
    loop = plate.scope
    assert isinstance(loop, For)
    code = Function("", outer.code.declarations)
    storage = _Borrowed(outer.storage, code)
    emitter, part = Emitter(code, storage), fresh("part")
    length = -(-(loop.passes or 0) // (PARTS * LANES)) * LANES
    start: Expr = loop.start + length * part
    for array in summed:
        code.clear(storage.locate(array).pointer, storage.size_of(array))
    stretch = For(loop.symbol, minimum(start, loop.stop), minimum(start + length, loop.stop))
    with emitter.binding(part, PART):
        emit_loop(stretch, plate.body, emitter, in_lanes=suits_vectors(loop, plate.body))
    code.do("ret i32 0")
    parameters = [str(WORKSPACE), str(PART), *(f"ptr noalias {own.name}" for _, own in storage.pointers.values())]
    code.header = f"internal i32 @{name}({', '.join(parameters)}) alwaysinline {ATTRIBUTES}"
    code.declarations[name] = code.text()
    outer.addresses |= emitter.addresses
    return storage


def _task(name: str, strides: list[int], declarations: dict[str, str]) -> None:
    """Defines `i32 @NAME.task(work, pointers, part)`. With no workspace, a fault goes unrecorded."""
    pointers = Value("ptr", "%pointers")
    code = Function(f"internal i32 @{name}.task({WORKSPACE}, {pointers}, {PART}) noinline {ATTRIBUTES}", declarations)
    arrays = [
        code.offset(
            code.load("ptr", code.offset(pointers, integer(position))), code.binary("mul", PART, integer(stride))
        )
        for position, stride in enumerate(strides)
    ]
    code.do(f"ret {code.call('i32', name, WORKSPACE, PART, *arrays)}")
    declarations[f"{name}.task"] = code.text()


def _workers(declarations: dict[str, str]) -> None:
    code = Function(f"internal void @take_parts({WORKSPACE}) noinline", declarations)
    with code.forever() as after:
        left = code.let("i64", f"atomicrmw sub {_field(code, LEFT)}, i64 1 acq_rel")
        code.leave_unless(code.binary("icmp sgt", left, integer(0)), after)
        part = code.binary("sub", integer(PARTS), left)
        task, pointers = (code.load("ptr", _field(code, field)) for field in (TASK, POINTERS))
        status = code.let("i32", f"call i32 {task.name}({NOWHERE}, {pointers}, {part})")
        with code.when(code.binary("icmp ne", status, Value("i32", "0")), rarely=True):
            code.let("i64", f"atomicrmw min {_field(code, FIRST_FAILED)}, {part} acq_rel")
        code.let("i64", f"atomicrmw add {_field(code, DONE)}, i64 1 acq_rel")
    code.do("ret void")
    declarations["take_parts"] = code.text()

    code = Function(f"void @help({WORKSPACE})", declarations)
    with code.forever() as after:
        code.leave_unless(code.binary("icmp eq", _latest(code, DISMISSED), integer(0)), after)
        with code.when(code.binary("icmp sgt", _latest(code, LEFT), integer(0))):
            code.call("void", "take_parts", WORKSPACE)
    code.do("ret void")
    declarations["help"] = code.text()


def _field(code: Function, field: int) -> Value:
    return code.offset(WORKSPACE, integer(field))


def _latest(code: Function, field: int) -> Value:
    return code.let("i64", f"load atomic i64, {_field(code, field)} acquire, align 8")
