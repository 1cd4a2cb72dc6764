"""Data that a program declares and then forgets, so that a fit would give the prior."""

from collections import Counter
from collections.abc import Collection, Iterator

from ppl.errors import Error, ModelError
from ppl.syntax import nodes
from ppl.syntax.walk import walk


def forgotten_data(main: nodes.Module, drawn: Collection[str], observed: Collection[str]) -> Iterator[Error]:
    """Unused data are a mistake where nothing else is observed, or where an unused draw has nearly their name."""
    found = [node for each in main.body if not isinstance(each, nodes.Function | nodes.Extern) for node in walk(each)]
    mentions = Counter(node.name for node in found if isinstance(node, nodes.Name))
    mentions -= Counter(node.name.name for node in found if isinstance(node, nodes.Keyword))
    mentions -= Counter(node.function.name for node in found if isinstance(node, nodes.Call))
    mentions -= Counter(node.name.name for node in found if isinstance(node, nodes.Target))
    data = {node.name.name: node.name.place for node in found if isinstance(node, nodes.Data | nodes.DerivedData)}
    is_prior = not observed and not any(isinstance(n, nodes.Observe | nodes.Factor) for n in found)
    unused = [name for name in data if mentions[name] == 1 and name not in drawn]
    loose = sorted(name for name in drawn if not mentions[name] and name not in data)
    for name in unused:
        for other in loose:
            if other.casefold() in (name.casefold() + ending for ending in ("", "_obs", "obs", "_observed")):
                hint = f"did you mean `{name} ~` for `{other} ~`? If not, delete this declaration"
                yield ModelError("unused-data", f"`{name}` is never used, and `{other}` is not data", data[name], hint)
    for name in unused if is_prior else ():
        message = f"`{name}` is never used, and nothing is observed, so a fit would give the prior"
        yield ModelError("unused-data", message, data[name], f"write `{name} ~ ...`, or simulate to see the prior")
