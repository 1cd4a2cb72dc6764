"""Parses the text of one file."""

from lark import Token, UnexpectedCharacters, UnexpectedToken

from ppl.errors import Place, Source
from ppl.syntax.build import build
from ppl.syntax.explain import explain
from ppl.syntax.grammar import grammar
from ppl.syntax.limits import MAX_BYTES, MAX_NESTING, too_deep, too_large
from ppl.syntax.nodes import Module
from ppl.syntax.tokens import settle

# No level of nesting puts this many entries on the parser's stack, so a taller stack is refused without reading on.
STACK_PER_LEVEL = 32


def parse(source: Source) -> Module:
    """The tree of a program, or a `ModelError` at its first fault."""
    if len(source.text.encode(errors="replace")) > MAX_BYTES:
        raise too_large(source.name)
    text = source.text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    source = Source(source.name, text)
    parser = grammar().parse_interactive(text)
    previous = Token("_NEWLINE", "", 0, end_pos=0)
    brackets: list[Token] = []
    try:
        for token in settle(text, parser.lexer_thread.lex(parser.parser_state), parser.choices):  # type: ignore[no-untyped-call]
            parser.feed_token(token)
            previous = token
            if token in ("(", "[", "{"):
                brackets.append(token)
            elif token in (")", "]", "}"):
                brackets.pop()
            if len(brackets) > MAX_NESTING or len(parser.parser_state.state_stack) > MAX_NESTING * STACK_PER_LEVEL:
                raise too_deep(Place(source, token.line or 1, token.column or 1))
        tree = parser.feed_token(Token("$END", "", previous.end_pos))
    except UnexpectedCharacters as error:
        stray = Token("STRAY", error.char, error.pos_in_stream)
        raise explain(source, stray, previous, brackets, set()) from None
    except UnexpectedToken as error:
        raise explain(source, error.token, previous, brackets, parser.accepts()) from None  # type: ignore[no-untyped-call]
    return build(source, tree)
