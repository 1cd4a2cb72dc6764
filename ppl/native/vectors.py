"""Which loop of a nest runs in vector form."""

from collections.abc import Sequence

from ppl.ir.expressions import Reduce
from ppl.ir.rewriting import subexpressions
from ppl.ir.statements import Bind, For, Noise, Statement, While, operands, parts
from ppl.native.text import LANES

FEWEST_PASSES = LANES // 2


def suits_vectors(plate: For, body: Sequence[Statement]) -> bool:
    """The longest plate does, if every lane can take the same way through the loops inside it."""
    inside = list(parts(body))
    if any(isinstance(part, Noise | While) for part in inside):
        return False
    nodes = subexpressions(*(each for part in inside for each in operands(part)))
    loops = [For(node.symbol, node.start, node.stop) for node in nodes if isinstance(node, Reduce)]
    loops += [part for part in inside if isinstance(part, For)]
    varying = {plate.symbol, *(part.symbol for part in inside if isinstance(part, Bind))}
    if any(end.symbols & varying for loop in loops for end in operands(loop)):
        return False
    longest_inside = max((loop.passes or 0 for loop in loops), default=0)
    passes = 2 * LANES if plate.passes is None else plate.passes
    return passes >= max(FEWEST_PASSES, longest_inside)
