"""Habits from Stan, BUGS, R and Python, each with its spelling in PML."""
# ruff: noqa: E501

START = r"(?:^|[{};])[ \t]*"
TYPES = r"real|int|bool|vector|row_vector|matrix|array|simplex|ordered"
BLOCKS = r"(?:transformed )?(?:data|parameters)|model|functions|generated quantities"

# A row is a pattern, a message and a hint, in which `{}` stands for the pattern's one group. The carets go under
# that group. Rows are tried only once the parser has stopped, and the first whose match covers that point wins.
# The patterns see no comments, and nothing between a string's quotes.
HABITS = [
    (START + r"(//).*", "`//` does not start a comment", "write `#`"),
    (r"(/\*).*", "`/*` does not start a comment", "write `#` on each line"),
    (START + rf"({BLOCKS})\s*\{{", "there is no `{}` block", "write statements top to bottom, and each input as `data y: real[N]`"),
    (START + rf"({TYPES})(?:[ \t]+\w|<\w|\[[^\]\n]*\][ \t]*\w).*", "a statement does not start with a type", "write `data x: real` for an input, or `x ~ Normal(0, 1)` for an unknown"),
    (rf":[ \t]*(?:{TYPES})(<).*", "a type takes no bounds", "leave them out: a name's distribution sets its range"),
    (r"\b(target[ \t]*\+=)", "there is no `target`", "write `factor e` to add `e` to the log-joint"),
    (START + r"(log\w*|sqrt|exp)\([^\n;~={}]*\)[ \t]*~", "`~` draws a name, and not `{}` of one", "for data, write `data {0}_y = {0}(y)` and draw that; for an unknown, draw `{0}_y` and compute `y` from it"),
    (START + r"(logit)\([^\n;~={}]*\)[ \t]*(?:=(?!=)|<-)", "a link cannot stand on the left", "apply its inverse on the right, as in `p = sigmoid(a + b * x)`"),
    (START + r"(log)\([^\n;~={}]*\)[ \t]*(?:=(?!=)|<-)", "a link cannot stand on the left", "apply its inverse on the right, as in `mu = exp(a + b * x)`"),
    (START + r"(probit|cloglog)\([^\n;~={}]*\)[ \t]*(?:=(?!=)|<-)", "a link cannot stand on the left", "write `p = ...`, with the inverse of `{}` on the right"),
    (r"(<-)", "`<-` does not define a name", "write `=`"),
    (r"\w[ \t]*(:=)", "`:=` does not define a name", "write `=`"),
    (r"([-+*/]=|\+\+)", "there is no `{}`", "a name is defined once: use a new one or `sum`; for a simulator's `var`, write `x = x + 1`"),
    (r"\bfor[ \t]*(\().*", "a `for` takes no parentheses", "write `for i in N {{`, which counts from 0 to N - 1"),
    (r"\bin[ \t]+(\w+[ \t]*(?::|\.\.)[ \t]*[\w(]+)", "`{}` is not a range", "write `for i in N` or `range(a, b)`: from 0, end excluded"),
    (r"\b(elif|elseif|elsif)\b.*", "there is no `{}`", "write `else if`"),
    (START + r"(def|function|func)[ \t]+\w", "`{}` does not define a function", "write `fn f(a, b) {{ return a + b }}`"),
    (START + r"(?:for|if|else|while|fn|simulator)\b[^\n{]*(:)[ \t]*$", "a block does not start with `:`", "put it between `{{` and `}}`"),
    (r"\b(?:if|while|observe)\b[^\n{=]*[^\n=<>!](=)(?!=)", "`=` defines a name, and does not compare", "write `==`"),
    (r"(&&?)", "there is no `{}`", "write `and`"),
    (r"(\|\|)", "there is no `{}`", "write `or`"),
    (r"(\|)", "there is no `{}`", "write `or`, or `,` between arguments"),
    (r"(!)(?!=)", "there is no `!`", "write `not`"),
    (r"(\?)", "there is no `?`", "write `a if condition else b`"),
    (r"\b(True|TRUE)\b", "there is no `{}`", "write `true`"),
    (r"\b(False|FALSE)\b", "there is no `{}`", "write `false`"),
    (r"(\.[*/^])", "there is no `{}`", "leave out the dot: arithmetic works element by element"),
    (r"(%\*%)", "there is no `%*%`", "write `@`"),
    (r"(%%)", "there is no `%%`", "write `%`"),
    (r"\b((?:np|jnp|numpy|math|torch|pm|dist|stats)\.)\w", "functions and distributions need no prefix", "leave out `{}`"),
    (r"[\w)\]](\.T\b|'(?!\w))", "`{}` does not transpose", "write `transpose(X)`"),
    (r"\b([^\W\d]\w*\.[^\W\d]\w*)", "a name cannot hold a dot", "write `_` in a name, and `mean(x)` for `x.mean()`"),
    (r"\)[ \t]*([TI])[\[(].*", "`{}` after a distribution does not truncate it", "write `Truncated(Normal(0, 1), lower=0)`"),
    (r"\[[ \t]*(,)", "an index is missing", "write `:` for a whole axis, as in `X[:, k]`"),
    (r"\w\([^\n\[()]*(?:\[[^\n\[\]]*\][^\n\[()]*)*\b(for)\b", "a comprehension needs square brackets", "write `sum([x[i] for i in N])`"),
    (START + r"(import|from)[ \t]+\w.*", "only a PML file can be imported", 'write `import "epi.pml"`; built-in functions need no import'),
    (r"\b((?>[0-9][0-9._]*(?:[eE][+-]?[0-9]+)?)[^\W\d]\w*)", "`{}` is neither a number nor a name", "write `*` to multiply, as in `2 * x`"),
    (r"([“”‘’„])", "`{}` is a typographic quote", 'write `"`'),
    (r"([−–—])", "`{}` is not the minus sign of the keyboard", "write `-`"),
    (r"([×·⋅∗])", "`{}` does not multiply", "write `*`"),
    (r"([∼˜～])", "`{}` is not the tilde of the keyboard", "write `~`"),
    (r"([≤≥≠]|=<|=>|<>|~=)", "there is no `{}`", "write `<=`, `>=` or `!=`"),
    (r"(//).*", "`//` divides, and does not start a comment", "write `#`"),
]  # fmt: skip
