"""Golden files: each case is a program, a line of `---`, and what parsing it gives.

After a change that is meant, `python -m tests.syntax.golden` rewrites them. Read the difference.
"""

from pathlib import Path

from ppl.errors import ModelError, Source
from ppl.syntax import nodes
from ppl.syntax.parser import parse

FILES = [Path(__file__).with_name(name) for name in ("valid.txt", "invalid.txt")]


def cases(path):
    return [case.partition("\n---\n")[::2] for case in path.read_text(encoding="utf-8").rstrip().split("\n===\n")]


def outcome(text):
    try:
        return "\n".join(map(show, parse(Source("m.pml", text)).body))
    except ModelError as error:
        return str(error)


def show(part):
    match part:
        case nodes.Name():
            return part.name
        case nodes.Literal():
            return repr(part.value)
        case nodes.Unary():
            return f"({part.operator} {show(part.operand)})"
        case nodes.Binary():
            return f"({show(part.left)} {part.operator} {show(part.right)})"
        case nodes.Node():
            return f"{type(part).__name__}({', '.join(map(show, list(vars(part).values())[1:]))})"
        case tuple():
            return f"[{', '.join(map(show, part))}]"
    return repr(part)


if __name__ == "__main__":
    for file in FILES:
        fresh = "\n===\n".join(f"{text}\n---\n{outcome(text)}" for text, _ in cases(file))
        file.write_text(fresh + "\n", encoding="utf-8")
