"""A Pygments lexer. Its rules are those of the TextMate grammar, so that pages and editors colour a program alike."""

import json
import re
from typing import Any, ClassVar

from pygments import token
from pygments.lexer import RegexLexer, bygroups

from ppl.shipped import shipped

TOKENS = {
    "comment.line.number-sign.pml": token.Comment.Single,
    "constant.language.pml": token.Keyword.Constant,
    "constant.numeric.pml": token.Number,
    "entity.name.function.pml": token.Name.Function,
    "keyword.control.pml": token.Keyword,
    "keyword.operator.pml": token.Operator,
    "keyword.other.pml": token.Keyword.Declaration,
    "meta.space.pml": token.Whitespace,
    "punctuation.pml": token.Punctuation,
    "storage.type.pml": token.Keyword.Type,
    "string.quoted.pml": token.String,
    "support.class.distribution.pml": token.Name.Class,
    "support.function.pml": token.Name.Builtin,
    "variable.other.pml": token.Name,
}


def _rules() -> list[tuple[str, Any]]:
    grammar = json.loads((shipped("grammar") / "pml.tmLanguage.json").read_text(encoding="utf-8"))
    return [(rule["match"], _action(rule)) for rule in grammar["patterns"]]


def _action(rule: dict[str, Any]) -> Any:
    if "name" in rule:
        return TOKENS[rule["name"]]
    return bygroups(*(TOKENS[group["name"]] for group in rule["captures"].values()))


class PmlLexer(RegexLexer):
    name = "PML"
    aliases = ("pml",)
    filenames = ("*.pml",)
    priority = 0.2  # over Promela, which has the same suffix
    tokens: ClassVar = {"root": [*_rules(), (r"\s", token.Whitespace), (r".", token.Text)]}

    @staticmethod
    def analyse_text(text: str) -> float:
        return 0.1 if re.search(r"~ *\w+\(", text) else 0.0
