"""Which loops are plates, whose passes may run in any order, and which are scans."""

from collections import defaultdict

from ppl.ir.expressions import Expr, Read, Symbol
from ppl.ir.rewriting import linear_terms, subexpressions
from ppl.ir.statements import Add, Block, Draw, For, Let, operands, parts


def is_plate(block: Block) -> bool:
    """Whether each pass has the elements that it writes to itself. Passes may add to one that none of them reads."""
    if not isinstance(block.scope, For):
        return False
    inside = list(parts(block.body))
    reads = [
        node for node in subexpressions(*(each for part in inside for each in operands(part))) if isinstance(node, Read)
    ]
    arrays_read = {read.array for read in reads}
    accesses: dict[str, list[tuple[Expr, ...]]] = defaultdict(list)
    for part in inside:
        if isinstance(part, Let | Draw) or (isinstance(part, Add) and part.target.array in arrays_read):
            accesses[part.target.array].append(part.target.index)
    for read in reads:
        if read.array in accesses:
            accesses[read.array].append(read.index)
    return all(_are_apart(indices, block.scope.symbol) for indices in accesses.values())


def summed_across(plate: Block) -> list[str]:
    """The arrays with an element that more than one pass may add to."""
    assert isinstance(plate.scope, For)
    targets: dict[str, list[tuple[Expr, ...]]] = defaultdict(list)
    for part in parts(plate.body):
        if isinstance(part, Add):
            targets[part.target.array].append(part.target.index)
    return [array for array, indices in targets.items() if not _are_apart(indices, plate.scope.symbol)]


def _are_apart(indices: list[tuple[Expr, ...]], symbol: Symbol) -> bool:
    return any(_tells_apart(axis, symbol) for axis in zip(*indices, strict=True))


def _tells_apart(positions: tuple[Expr, ...], symbol: Symbol) -> bool:
    return len(set(positions)) == 1 and list(linear_terms(positions[0])[0]) == [symbol]
