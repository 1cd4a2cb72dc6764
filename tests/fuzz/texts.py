"""Programs to fuzz with: sound ones that are mutated, and calls of the whole library on awkward arguments."""

import re
from functools import cache

import ppl
from ppl.check.functions.catalogue import BUILTINS
from ppl.check.functions.sites import parameters_of
from ppl.library.catalogue import FAMILIES
from tests.check import golden as checked
from tests.pages import ROOT, blocks
from tests.syntax import golden as parsed

TOKEN = re.compile(r"""#.*|"[^"\n]*"|\d+\.?\d*(?:e-?\d+)?|\w+|\*\*|//|[<>=!]=|->|\s+|.""")
NUMBERS = ["0", "1", "2", "3", "-1", "0.5", "1.0", "17", "1e-320", "1e308", "inf", "-inf", "(0 / 0)", "true"]
NUMBERS += ["1000000000000", "9007199254740993"]
OPERATORS = ["+", "-", "*", "/", "//", "%", "**", "@", "<", ">=", "==", "!=", " and ", " or "]
NOISE = [*"()[]{},:;~=\n\"'#.\\\0\t\u202e\udc80β²", "[]", "()", "[:]", "[0]", " if ", " else ", " not ", " in "]
NOISE += [f" {word} " for word in ("for", "while", "data", "dim", "var", "fn", "return", "observe", "factor", "with")]
PRELUDE = {
    "a": "a ~ Normal(0, 1)",
    "s": "s ~ Exponential(1)",
    "p": "p ~ Beta(2, 2)",
    "b": "b ~ Bernoulli(0.4)",
    "k": "k ~ Binomial(2, 0.5)",
    "n": "n ~ Poisson(2)",
    "v": "v ~ Normal(zeros(3), 1)",
    "q": "q ~ Dirichlet(ones(3))",
    "R": "R ~ LKJ(3, 2)",
    "x": "data x: real[N]",
    "count": "data count: int[N]",
    "site": "data site: Site[N]",
}
SCALARS = ["a", "s", "s", "s", "p", "p", "b", "k", "n", "v[k]", "1", "2", "3", "0.5", "0.5"]
VECTORS = ["v", "v", "q", "q", "x", "count", "ones(3)", "[s, 1, p]", "v[:k]", "v[:0]", "[s]", "v[count]", "site"]
MATRICES = ["R", "R", "eye(3)", "outer(v, v)", "diag(q)", "eye(0)", "[[s]]", "zeros(3, 3)", "[x, v]"]


@cache
def corpus():
    """The programs that parse, from the examples, the golden files and the manual."""
    texts = [text for file in (*checked.FILES, *parsed.FILES) for text, _ in parsed.cases(file)]
    for page in sorted((ROOT / "docs").rglob("*.md")):
        texts += [text for language, text in blocks(page) if language == "pml"] * 3
    for folder in sorted(path.parent for path in (ROOT / "examples").glob("*/model.pml")):
        files = "\n".join(path.read_text(encoding="utf-8") for path in sorted(folder.glob("*.pml")))
        texts += [re.sub(r'import ".*"| from ("[^"]*"|\[.*?\])', "", files)] * 5
    return [text for text in texts if _parses(text)]


def _parses(text):
    try:
        return bool(ppl.parse(text))
    except ppl.Error:
        return False


def mutated(text, random):
    for _ in range(random.choice([1, 1, 1, 2, 3])):
        text = "".join(random.choice([_swap_token] * 3 + [_spoil, _move_line])(text, random))
    return text


def _swap_token(text, random):
    """For another of its kind, so that the result is likely to parse."""
    tokens = [each for each in TOKEN.findall(text) if not each.startswith("#")]
    spots = [at for at, each in enumerate(tokens) if each[0].isalnum() or each in (*OPERATORS, "~", "=")]
    for at in random.sample(spots, min(1, len(spots))):
        token, names = tokens[at], [each for each in tokens if each.isidentifier()] or ["x"]
        if token in FAMILIES or token in BUILTINS:
            options = sorted(FAMILIES if token in FAMILIES else BUILTINS)
        elif token in ("~", "="):
            options = ["~", "="]
        elif token in OPERATORS:
            options = OPERATORS
        else:
            number, name = random.choice(NUMBERS), random.choice(names)
            options = [
                number,
                number,
                name,
                name,
                f"({token} {random.choice(OPERATORS)} {random.choice([name, number])})",
            ]
            options += [f"{random.choice(sorted(BUILTINS))}({token})", f"{token}[{random.choice([name, number, ':'])}]"]
        tokens[at] = random.choice(options)
    return tokens


def _spoil(text, random):
    tokens = TOKEN.findall(text)
    at = random.randrange(len(tokens) + 1)
    tokens[at : at + random.choice([0, 1, 1, 4])] = random.choice(["", random.choice(NOISE)])
    return tokens


def _move_line(text, random):
    lines = [line + "\n" for line in text.split("\n")]
    at = random.randrange(len(lines))
    line = lines.pop(at) if random.random() < 0.6 else lines[at]
    block = random.choice(["for i_ in range(2)", "for i_ in range(0)", "if false", "if true"]) + f" {{ {line} }}\n"
    other = random.choice(random.choice(corpus()).split("\n")) + "\n"
    lines.insert(random.choice([at, random.randrange(len(lines) + 1)]), random.choice(["", line, line, block, other]))
    return lines


def library_call(random):
    choice = random.choice

    def argument(rank=0):
        if random.random() < 0.08:
            return expression()
        return choice(choice([(SCALARS, VECTORS, MATRICES)[rank]] * 9 + [NUMBERS, NUMBERS, VECTORS, MATRICES]))

    def expression():
        name = choice(sorted(BUILTINS))
        wanted = [each for each in parameters_of(BUILTINS[name]) if each.default is None or random.random() < 0.2]
        arrays = ", ".join(argument(random.randrange(3)) for _ in wanted)
        of_law = f"{choice(['log_density', 'log_cdf', 'log_survival'])}({{}}, {choice(SCALARS + NUMBERS)})"
        if random.random() < 0.15:
            return of_law.format(law())
        return f"{name}({arrays})" if random.random() < 0.8 else f"({argument()} {choice(OPERATORS)} {argument()})"

    def law():
        name = choice(sorted(FAMILIES) + ["Truncated", "Censored", "Mixture"] * 2)
        written = [each for each in choice(FAMILIES[name]).parameters if not each.domain.source]
        given = [each for each in written if each.default is None or random.random() < 0.6]
        values = [f"{each.name}={law() if each.domain.is_law else argument(each.domain.rank)}" for each in given]
        return f"{name}({', '.join(values)})"

    lines = [
        lambda: f"z ~ {law()}",
        lambda: f"dim K = 3\nz[K] ~ {law()}",
        lambda: f"data y: {choice(['real', 'int', 'real[N]', 'int[N]'])}\ny ~ {law()}",
        lambda: f"z = {expression()}\nfactor sum([z])",
        lambda: f"z ~ Normal({expression()}, 1)",
    ]
    last = choice(lines)()
    return "\n".join([*(line for name, line in PRELUDE.items() if name in TOKEN.findall(last)), last])


def data_for(text, random):
    """Made-up data of the declared types and sizes."""
    sizes = {name: int(size) for name, size in re.findall(r"dim (\w+) = ([0-9]{1,2})\b", text)}
    sizes |= {name: labels.count(",") + 1 for name, labels in re.findall(r"dim (\w+) = \[(.*)\]", text)}

    def values(kind, axes, name):
        if axes:
            size = sizes.setdefault(axes[0], random.choice([3] * 8 + [0, 1, 9]))
            return [
                values(kind, axes[1:], name) for _ in range(int(axes[0]) if re.fullmatch("[0-9]", axes[0]) else size)
            ]
        if f"{name} ~" in text and random.random() < 0.03:
            return None
        made = {"real": random.uniform(0.1, 1), "int": random.choice([0, 1, 1, 2, 2]), "bool": random.random() < 0.5}
        return made.get(kind, random.choice("ab"))

    declared = re.findall(r"data (\w+): *(\w+)(?:\[([^\]]*)\])?(?![^\n]*=)", text)
    data = {name: values(kind, re.findall(r"\w+", axes)[:3], name) for name, kind, axes in declared}
    return data | {name: sizes.get(name, 3) for name in re.findall(r"dim (\w+) *$", text, re.MULTILINE)}
