"""Statements as LLVM instructions."""

import ctypes
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from functools import partial

from ppl.ir.expressions import ZERO, Expr, Read, Table
from ppl.ir.plates import is_plate
from ppl.ir.rewriting import item
from ppl.ir.statements import Add, Bind, Block, Check, For, Let, Noise, Statement, When, While, written
from ppl.library.functions import total
from ppl.library.noise import BINOMIAL
from ppl.native import binomial, random
from ppl.native.capsules import numpy_sampler
from ppl.native.emitter import Emitter, VectorLoop
from ppl.native.primitives import number
from ppl.native.procedures.assembly import Array, Foreign, Integers, SideBySide
from ppl.native.storage import WORKSPACE
from ppl.native.text import LANES, VECTOR, Value, integer, real
from ppl.native.vectors import suits_vectors

LARGEST_KEPT_BY_LANE = 256
FALSE = Value("i1", "false")


def emit(body: Iterable[Statement], emitter: Emitter) -> None:
    for statement in body:
        match statement:
            case Let(target, value):
                result = emitter.number(value)
                emitter.address(target).store(result)
            case Add(target, value):
                _add(target, emitter.number(value), emitter)
            case Foreign():
                _foreign(statement, emitter)
            case Check(value):
                emitter.value(value)
            case Block():
                _block(statement, emitter)
        emitter.forget(written([statement]))


def emit_loop(loop: For, body: Sequence[Statement], emitter: Emitter, in_lanes: bool) -> None:
    if in_lanes:
        _flush(emitter.vector_loop(loop, lambda: emit(body, emitter)), emitter)
    else:
        emitter.loop(loop, lambda: emit(body, emitter))


def _block(block: Block, emitter: Emitter) -> None:
    code = emitter.code
    match block.scope:
        case SideBySide() as loop:
            emitter.forget(written([block]))
            _flush(emitter.side_by_side(loop, loop.private, lambda: emit(block.body, emitter)), emitter)
        case For() as loop:
            emitter.forget(written([block]))
            in_lanes = not emitter.vector and is_plate(block) and suits_vectors(loop, block.body)
            emit_loop(loop, block.body, emitter, in_lanes)
        case When(condition):
            with emitter.when(emitter.truth(condition)):
                emit(block.body, emitter)
        case While(condition):
            emitter.forget(written([block]))
            with code.forever() as after, emitter.block():
                holds = emitter.truth(condition)
                code.leave_unless(code.any(emitter.masked(holds, FALSE)), after)
                with emitter.when(holds) if holds.is_vector else nullcontext():
                    emit(block.body, emitter)
        case Bind(symbol, value):
            with emitter.binding(symbol, emitter.number(value)):
                emit(block.body, emitter)
        case Noise(symbol) as noise:
            with emitter.binding(symbol, _noise(noise, emitter)):
                emit(block.body, emitter)


def _add(target: Read, amount: Value, emitter: Emitter) -> None:
    code, vector = emitter.code, emitter.vector

    def increase(pointer: Value, by: Value) -> None:
        code.store(code.binary("fadd contract", code.load(by.type, pointer), by), pointer)

    address = emitter.address(target)
    if vector is None:
        increase(address.base, amount)
        return
    amount = code.widened(emitter.masked(amount, real(0)))
    if address.scattered:  # two lanes may meet the same element
        pointers = address.pointers()
        for lane in map(integer, range(LANES)):
            increase(code.lane(pointers, lane), code.lane(amount, lane))
    elif address.step:
        address.store(code.binary("fadd contract", address.load(), amount))
    elif own := _lane_total(target, address.offset, vector, emitter):
        increase(own, amount)
    else:
        increase(address.base, code.sum_of_lanes(amount))


def _lane_total(target: Read, offset: Value, vector: VectorLoop, emitter: Emitter) -> Value | None:
    """Where each lane sums its own part of an element, so that the lanes are added together only once."""
    code = emitter.code
    is_fixed = not target.symbols and target.arrays == {target.array}
    key, size = (target, 1) if is_fixed else (target.array, emitter.storage.size_of(target.array))
    if size > LARGEST_KEPT_BY_LANE:
        return None
    if key not in vector.totals:
        vector.totals[key] = code.slot(f"[{size} x {VECTOR}]")
        with code.into(vector.before):
            code.clear(vector.totals[key], LANES * size)
    return vector.totals[key] if is_fixed else code.offset(vector.totals[key], offset, VECTOR)


def _flush(vector: VectorLoop, emitter: Emitter) -> None:
    code = emitter.code
    for key, totals in vector.totals.items():
        if isinstance(key, Read):
            _add(key, code.sum_of_lanes(code.load(VECTOR, totals)), emitter)
            continue
        with code.counting(integer(0), integer(emitter.storage.size_of(key))) as position:
            pointer = code.offset(emitter.storage.locate(key).pointer, position)
            amount = code.sum_of_lanes(code.load(VECTOR, code.offset(totals, position, VECTOR)))
            code.store(code.binary("fadd", code.load("double", pointer), amount), pointer)


def _foreign(call: Foreign, emitter: Emitter) -> None:
    code, pointers = emitter.code, []
    for argument in call.arguments:
        match argument:
            case Array(name):
                pointers.append(emitter.storage.locate(name).pointer)
            case Integers(array):
                pointers.append(code.slot(f"[{array.size} x i32]"))
            case _:
                pointers.append(code.slot("double"))
                code.store(_literal(argument), pointers[-1])
    function = code.convert("inttoptr", integer(ctypes.cast(call.function, ctypes.c_void_p).value or 0), "ptr")
    code.do(f"call void {function.name}({', '.join(map(str, pointers))})")
    for argument, pointer in zip(call.arguments, pointers, strict=True):
        if isinstance(argument, Integers):
            with code.counting(integer(0), integer(argument.array.size)) as position:
                value = number(code, code.load("i32", code.offset(pointer, position, "i32")))
                code.store(value, code.offset(emitter.storage.locate(argument.array.name).pointer, position))
    given = (each.array if isinstance(each, Integers) else each for each in call.arguments)
    emitter.forget(each.name for each in given if isinstance(each, Array))


def _literal(value: str | int | float) -> Value:
    if isinstance(value, str):
        return Value("i8", str(ord(value)))
    return real(value) if isinstance(value, float) else Value("i32", str(value))


def _noise(noise: Noise, emitter: Emitter) -> Value:
    code, generator = emitter.code, noise.generator
    if generator.c_function is None:
        [weights] = noise.arguments
        assert isinstance(weights, Table)
        return _categorical(weights, emitter)
    emitter.addresses[generator.c_function] = numpy_sampler(generator.c_function)
    result, *types = list(generator.c_types)
    arguments: list[Expr] = list(noise.arguments)
    values = [
        code.offset(WORKSPACE, integer(random.SCRATCH_AT))
        if type == "w"
        else (emitter.whole if type == "i" else emitter.number)(arguments.pop(0))
        for type in types
    ]
    name = binomial.define(code.declarations) if generator is BINOMIAL else generator.c_function
    return number(code, code.call("i64" if result == "i" else "double", name, WORKSPACE, *values))


def _categorical(weights: Table, emitter: Emitter) -> Value:
    """The last position with any weight at which the running total has not yet passed a uniform share."""
    code, loop = emitter.code, For(weights.symbol, ZERO, weights.size)
    uniform = code.call("double", "next_double", code.offset(WORKSPACE, integer(random.STATE_AT)))
    left, chosen = code.slot("double"), code.slot("double")
    code.store(code.binary("fmul", uniform, emitter.number(total(weights.size, partial(item, weights)))), left)
    code.store(real(0), chosen)

    def step() -> None:
        weight, share = emitter.number(weights.item), code.load("double", left)
        is_open = code.binary("and", code.binary("fcmp oge", share, real(0)), code.binary("fcmp ogt", weight, real(0)))
        code.store(code.select(is_open, emitter.number(weights.symbol), code.load("double", chosen)), chosen)
        code.store(code.binary("fsub", share, weight), left)

    emitter.loop(loop, step)
    return code.load("double", chosen)
