"""The TextMate grammar, and the lexer that is made of it, know the language as it is."""

import json
import re

import pytest
from pygments.lexers import get_lexer_by_name, get_lexer_for_filename
from pygments.token import Keyword, Name, Text, Whitespace

from ppl.check.expressions import CONSTANTS
from ppl.check.functions.catalogue import BUILTINS
from ppl.check.laws import OF_A_LAW
from ppl.check.tensors import KINDS
from ppl.display.lexer import PmlLexer
from ppl.library.catalogue import FAMILIES
from ppl.syntax.grammar import grammar
from tests.pages import ROOT, blocks

TEXTMATE = json.loads((ROOT / "grammar/pml.tmLanguage.json").read_text(encoding="utf-8"))
LITERALS = {each.pattern.value for each in grammar().terminals if each.pattern.type == "str"}


def words_of(*scopes):
    """Those in the patterns of the rules that give these scopes."""
    rules = [rule for rule in TEXTMATE["patterns"] if any(f'"{scope}' in json.dumps(rule) for scope in scopes)]
    return {
        word for rule in rules for word in re.findall(r"\w{2,}", re.sub(r"\\x..|\\.|\[A-Z.*?]", " ", rule["match"]))
    }


def coloured(text):
    return [(kind, word) for kind, word in PmlLexer().get_tokens(text) if kind is not Whitespace]


def test_the_words_are_those_of_the_language():
    assert words_of("keyword", "constant.language") == {*filter(str.isalpha, LITERALS), *CONSTANTS}
    assert words_of("support.class") == {*FAMILIES, "gillespie"}
    assert words_of("support.function") == {*BUILTINS, *OF_A_LAW, "ode", "range"}
    assert words_of("storage.type") == set(KINDS)


def test_each_word_and_sign_gets_its_colour():
    assert {coloured(f"x ~ {name}(1)")[2] for name in FAMILIES} == {(Name.Class, name) for name in FAMILIES}
    assert {coloured(f"x = {name}(1)")[2] for name in BUILTINS} == {(Name.Builtin, name) for name in BUILTINS}
    for sign in LITERALS - set(filter(str.isalpha, LITERALS)):
        [(kind, word)] = coloured(sign)
        assert (word, kind is not Text) == (sign, True)


@pytest.mark.parametrize(
    ("text", "keywords"),
    [
        ('data y: real[N] from ["a", "b"] by "c"', "data real from by"),
        ("data = 1; dim[K] ~ Normal(0, 1); factor -data", "factor"),
        ("fn f(x) { var s = var(x, axis=0); return sum(s, by=from) }", "fn var return"),
        ("extern simulator s(a) -> int[a]", "extern simulator int"),
        ("y ~ s(with)\n  with distance=euclidean  # if not", "with"),
        ('observe (inside or format) and β̂ == "for"', "observe or and"),
    ],
)
def test_a_word_is_a_keyword_only_where_the_parser_takes_it_so(text, keywords):
    assert [word for kind, word in coloured(text) if kind in Keyword] == keywords.split()


def test_every_program_of_the_manual_and_the_examples_is_split_as_the_parser_splits_it():
    texts = [path.read_text(encoding="utf-8") for path in ROOT.glob("examples/*/*.pml")]
    texts += [text for page in ROOT.glob("docs/**/*.md") for language, text in blocks(page) if language == "pml"]
    for text in [*texts, "σ² = 1_000.5e-3 + .5 * 2. ** x1 + 'a\\'#'"]:
        words = [word for _, word in coloured(text) if word[0] != "#"]
        assert words == [token.value for token in grammar().lex(text) if token != "\n"]


def test_pygments_finds_it():
    assert isinstance(get_lexer_by_name("pml"), PmlLexer)
    assert isinstance(get_lexer_for_filename("model.pml"), PmlLexer)
    assert isinstance(get_lexer_for_filename("model.pml", "x ~ Normal(0, 1)"), PmlLexer)


def test_the_folder_is_an_editors_extension():
    parts = json.loads((ROOT / "grammar/package.json").read_text(encoding="utf-8"))["contributes"]
    [language], [colours] = parts["languages"], parts["grammars"]
    assert json.loads((ROOT / "grammar" / language["configuration"]).read_bytes())["comments"] == {"lineComment": "#"}
    assert json.loads((ROOT / "grammar" / colours["path"]).read_bytes())["scopeName"] == colours["scopeName"]
