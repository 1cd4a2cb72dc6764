"""Loads and stores of one element, or of one in each lane."""

from dataclasses import dataclass

from ppl.native.text import ALL_LANES, LANE_NUMBERS, LANES, VECTOR, Function, Value, integer


@dataclass(frozen=True)
class Address:
    """In each lane of the mask, `base + step * lane + scattered`."""

    code: Function
    mask: Value
    base: Value
    offset: Value  # of `base` in its array
    step: int
    scattered: Value | None
    is_whole: bool  # the lanes that are off may be touched too, which lets LLVM keep the vector in a register

    def pointers(self) -> Value:
        offsets = self.code.add_multiple(self.scattered or integer(0), LANE_NUMBERS, self.step)
        live = offsets if self.mask is ALL_LANES else self.code.select(self.mask, offsets, integer(0))
        return self.code.offset(self.base, live)

    def load(self) -> Value:
        code, zeros = self.code, Value(VECTOR, "zeroinitializer")
        if self.scattered or self.step not in (0, 1):
            return code.call(VECTOR, f"llvm.masked.gather.v{LANES}f64.v{LANES}p0", self.pointers(), self.mask, zeros)
        if self.step and self.mask is not ALL_LANES and not self.is_whole:
            return code.call(VECTOR, f"llvm.masked.load.v{LANES}f64.p0", self.base, self.mask, zeros)
        return code.load(VECTOR if self.step else "double", self.base)

    def store(self, value: Value) -> None:
        code = self.code
        if self.scattered or self.step not in (0, 1):
            name = f"llvm.masked.scatter.v{LANES}f64.v{LANES}p0"
            code.call("void", name, code.widened(value), self.pointers(), self.mask)
        elif self.is_whole:
            code.store(code.select(self.mask, value, self.load()), self.base)
        elif self.step and self.mask is not ALL_LANES:
            code.call("void", f"llvm.masked.store.v{LANES}f64.p0", code.widened(value), self.base, self.mask)
        else:
            code.store(code.widened(value) if self.step else value, self.base)
