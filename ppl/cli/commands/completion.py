"""`ppl completion`: a shell's completion script, made from the parsers of the commands."""

from argparse import Action, ArgumentParser, Namespace
from collections import defaultdict
from typing import Any, Literal, get_args, get_origin

import shtab

from ppl.api.compiled import Target
from ppl.cli.arguments import COMMANDS, Parser, flag_of, overview, parser_of
from ppl.cli.commands.example import examples
from ppl.cli.output import Status, show
from ppl.inference.methods import METHODS

PATHS = {"FILE": shtab.FILE, "FIT": shtab.FILE, "MODEL": shtab.FILE, "DIR": shtab.DIRECTORY}


def add_arguments(parser: Parser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"), help="the shell that will read the script")


def run(arguments: Namespace) -> Status:
    script = shtab.complete(_tree(), arguments.shell)
    show([script.replace('"(*):', '"*:'), "\n"])  # or zsh would complete only the first of several fits
    return Status.DONE


def _tree() -> ArgumentParser:
    """One parser of all the commands, which `ppl` itself never builds, as that imports every one."""
    root = overview()
    commands = root.add_subparsers()
    words = {"method": ["auto", *METHODS], "target": get_args(Target), "example": list(examples())}
    for name, purpose in COMMANDS.items():
        parser = parser_of(name)
        for action in parser._actions:
            action.choices = words.get(action.dest, action.choices)
            _heed_metavar(action)
        if parser.takes_method():
            _add_method_options(parser)
        commands.add_parser(name, help=purpose, description=purpose, parents=[parser], add_help=False)
    return root


def _heed_metavar(action: Action) -> None:
    """It names kinds of file, as `MODEL|FIT` does, or the very words, as `loo|evidence` does."""
    first, *others = str(action.metavar or "").split("|")
    if first in PATHS:
        action.complete = PATHS[first]  # type: ignore[attr-defined]
    elif others and first.islower():
        action.choices = [first, *others]
    if action.nargs == "?":  # bash would never go on to the next argument
        action.nargs = None


def _add_method_options(parser: Parser) -> None:
    takers: dict[str, dict[str, Any]] = defaultdict(dict)
    for name, method in METHODS.items():
        for keyword, parameter in method.options().items():
            takers[flag_of(keyword)][name] = parameter.annotation
    for flag, annotations in takers.items():
        if flag not in parser.flags():
            kinds = [kind for each in annotations.values() for kind in (each, *get_args(each))]
            words = dict.fromkeys(word for kind in kinds if get_origin(kind) is Literal for word in get_args(kind))
            value: dict[str, Any] = {"action": "store_true"} if bool in kinds else {"choices": list(words) or None}
            parser.add_argument(flag, help=f"an option of {', '.join(annotations)}", **value)
