"""The grammar of the command line. Where a command has `--method`, any flag not its own is an option of that."""

import argparse
import difflib
import importlib
import json
import re
from collections.abc import Sequence
from types import ModuleType
from typing import Any, NoReturn

from ppl import __version__
from ppl.errors import OptionError, did_you_mean

COMMANDS = {
    "fit": "Fit a model to data, and print a summary.",
    "check": "Show a model's errors and shapes, and which methods apply.",
    "simulate": "Draw from a model's prior, observed data included.",
    "compare": "Rank saved fits of the same data, and average their predictions.",
    "calibrate": "Test a model and a method on data that are simulated from the model.",
    "criticise": "Check a model or a saved fit against its data, and its sensitivity to the priors.",
    "predict": "Replicate, forecast or score new rows from a saved fit, under any change.",
    "update": "Fit again with more data after those of a saved fit.",
    "suggest": "Rank what to measure next, given a saved fit.",
    "graph": "Draw the plate diagram of a model or a saved fit.",
    "report": "Write a saved fit as one page of HTML, with plots.",
    "export": "Write a saved fit's summary or draws as CSV.",
    "example": "List the examples, or copy one out to start from.",
    "completion": "Print the script that completes commands in bash, zsh or fish.",
}
METHOD_FLAG = re.compile(r"--[A-Za-z][\w-]*(?==|$)")
NOT_OPTIONS = ("--self", "--progress", "--executor", "--checkpoint")  # parameters of `Model.fit` that have no flag
SLIP = 0.75  # a flag this like one of the command's own is taken for a slip, unless a method has it


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise OptionError("usage", message, hint=self.help_hint())

    def refuse(self, word: str) -> NoReturn:
        if word.startswith("-"):
            hint = did_you_mean(word.partition("=")[0], self.flags()) or self.help_hint()
            raise OptionError("usage", f"there is no option `{word}`", hint=hint)
        raise OptionError("usage", f"`{word}` is one argument too many", hint=f"if it is data, write `--data {word}`")

    def flags(self) -> list[str]:
        return [flag for action in self._actions for flag in action.option_strings]

    def help_hint(self) -> str:
        return f"see `{self.prog} --help`"

    def takes_method(self) -> bool:
        return "--method" in self.flags()

    def format_help(self) -> str:
        if not self.takes_method():
            return super().format_help()
        lines = [f"  {name}: {'  '.join(flags)}" for name, flags in _method_flags().items()]
        return "\n".join([super().format_help(), "options of each method, as in --draws 2000:", *lines, ""])


def command(name: str) -> ModuleType:
    return importlib.import_module(f"ppl.cli.commands.{name}")


def parser_of(name: str) -> Parser:
    parser = Parser(f"ppl {name}", description=COMMANDS[name], allow_abbrev=False)
    command(name).add_arguments(parser)
    return parser


def parse(argv: Sequence[str]) -> argparse.Namespace:
    """The arguments, with the command's name as `command` and those of any method as `options`."""
    name, *rest = argv or ["--help"]
    if name not in COMMANDS:
        _not_a_command(name)
    parser = parser_of(name)
    keywords = _add_method_flags(parser, rest) if parser.takes_method() else []
    arguments, extra = parser.parse_known_args(rest, argparse.Namespace(command=name))
    if extra:
        parser.refuse(extra[0])
    arguments.options = {keyword: _option(getattr(arguments, f"option {keyword}")) for keyword in keywords}
    return arguments


def value_of(text: str) -> Any:
    """A number, JSON or else the text itself. `1e6` is an int."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        try:
            return float(text) if not text.isdigit() else text
        except ValueError:
            return text
    is_count = isinstance(value, float) and "e" in text.lower() and value.is_integer() and abs(value) < 2**53
    return int(value) if is_count else value


def overview() -> Parser:
    """The parser of `ppl` with no command."""
    listing = "\n".join(f"  {name:<12}{purpose}" for name, purpose in COMMANDS.items())
    parser = Parser(
        "ppl",
        usage="ppl COMMAND FILE [options]",
        description=f"Write how the data came about, and get a posterior.\n\ncommands:\n{listing}",
        epilog="`ppl COMMAND --help` gives a command's options.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"ppl {__version__}", help="show the version and exit")
    return parser


def _not_a_command(word: str) -> NoReturn:
    overview().parse_known_args([word])
    hint = did_you_mean(word, COMMANDS) or f"the commands are {', '.join(COMMANDS)}, as in `ppl fit model.pml`"
    raise OptionError("usage", f"there is no command `{word}`", hint=hint)


def _add_method_flags(parser: Parser, words: Sequence[str]) -> list[str]:
    """Teach the parser the other flags among these words. The method judges them, as it does in Python."""
    own = parser.flags()
    flags = dict.fromkeys(found[0] for word in words if (found := METHOD_FLAG.match(word)) and found[0] not in own)
    for flag in flags:
        near = difflib.get_close_matches(flag[2:], [each[2:] for each in own], 1, SLIP)
        if flag in NOT_OPTIONS or (near and not any(flag in known for known in _method_flags().values())):
            parser.refuse(flag)
        destination = f"option {_keyword(flag)}"
        parser.add_argument(
            flag, dest=destination, action="append", type=value_of, nargs="?", const=True, help=argparse.SUPPRESS
        )
    return [_keyword(flag) for flag in flags]


def _option(values: list[Any]) -> Any:
    """Of a flag that is repeated, names add up, and otherwise the last value counts."""
    return values if len(values) > 1 and all(isinstance(each, str) for each in values) else values[-1]


def flag_of(keyword: str) -> str:
    return f"--{keyword.replace('_', '-')}"


def _keyword(flag: str) -> str:
    return flag[2:].replace("-", "_")


def _method_flags() -> dict[str, list[str]]:
    from ppl.inference.methods import METHODS

    return {name: list(map(flag_of, method.options())) for name, method in METHODS.items()}
