"""Which loop of a nest runs in vector form."""

from collections.abc import Sequence, Set

from ppl.ir.expressions import Reduce
from ppl.ir.rewriting import subexpressions
from ppl.ir.statements import Bind, For, Noise, Statement, While, operands, parts
from ppl.native.text import LANES

FEWEST_PASSES = LANES // 2


def suits_vectors(plate: For, body: Sequence[Statement]) -> bool:
    """The longest plate does, if every lane can take the same way through the loops inside it."""
    if any(isinstance(part, Noise | While) for part in parts(body)) or not loops_agree(plate, body):
        return False
    longest_inside = max((loop.passes or 0 for loop in _loops(body)), default=0)
    passes = 2 * LANES if plate.passes is None else plate.passes
    return passes >= max(FEWEST_PASSES, longest_inside)


def loops_agree(plate: For, body: Sequence[Statement], private: Set[str] = frozenset()) -> bool:
    """Whether the counted loops inside have the same ends in every lane."""
    varying = {plate.symbol, *(part.symbol for part in parts(body) if isinstance(part, Bind))}
    return not any(end.symbols & varying or end.arrays & private for loop in _loops(body) for end in operands(loop))


def _loops(body: Sequence[Statement]) -> list[For]:
    nodes = subexpressions(*(each for part in parts(body) for each in operands(part)))
    sums = [For(node.symbol, node.start, node.stop) for node in nodes if isinstance(node, Reduce)]
    return sums + [part for part in parts(body) if isinstance(part, For)]
