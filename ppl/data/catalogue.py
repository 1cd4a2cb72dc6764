"""Which entries, of which source, answer each declaration."""

import difflib
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from ppl.data.blocks import Block, entry_at, refuse_several
from ppl.data.coordinates import in_declared_order, names_axes
from ppl.data.dataset import Nested, Request
from ppl.data.files.opening import open_file
from ppl.data.sources import frame_table, is_frame, make_entry, mapping_table, table_of
from ppl.data.table import Entry, Table, fold, listing
from ppl.errors import DataError, did_you_mean


class Catalogue:
    """The sources, with the keywords above them all."""

    def __init__(self, requests: Sequence[Request], sources: Sequence[object], values: Mapping[str, object]) -> None:
        self._requests = requests
        self._read = {name for request in requests for name in column_names(request)}
        self._key_names = {key for request in requests for key in request.keys}
        self._named = self._read | self._key_names
        self._headers = re.compile("|".join(_pattern(fold(name)) for name in self._named) or "(?!)")
        self._blocks: dict[str, Block | None] = {}
        self.defaulted: list[Request] = []
        self.keywords = mapping_table("the given values", values)
        self.tables: list[Table] = []
        for number, source in enumerate(sources, 1):
            if isinstance(source, str | os.PathLike):
                self.tables += open_file(source, self._is_wanted)
            else:
                self.tables.append(table_of(source, number))

    def find(self, request: Request, default: Nested | None = None) -> Block | None:
        """The block of a declaration. A default, once it is offered and needed, is the answer from then on."""
        if request.name not in self._blocks:
            self._blocks[request.name] = self._search(request)
        if self._blocks[request.name] is None and default is not None:
            entry = make_entry(mapping_table("the program's defaults", {}), request.name, default)
            self._blocks[request.name] = Block((entry,))
            self.defaulted.append(request)
        return self._blocks[request.name]

    def _search(self, request: Request) -> Block | None:
        if request.name in self.keywords.names:
            return self._block(request, self.keywords, [self.keywords.names.index(request.name)], stacked=False)
        table = self._choose(request)
        if table is None:
            return None
        names = column_names(request)
        columns = [column for name in names for column in self._columns(table, name, request)]
        stacked = isinstance(request.columns, tuple) or ("*" in names[0] and names[0] not in table.names)
        return self._block(request, table, columns, stacked)

    def sizes(self, name: str) -> list[Entry]:
        """The entries that speak for a dimension: single values of its name, or a keyword that lists its labels."""
        if name in self.keywords.names:
            entry = entry_at(self.keywords, self.keywords.names.index(name))
            return [] if entry.cells.ndim and name in self._named else [entry]
        tables = [table for table in self.tables if name in table.names]
        single = [table for table in tables if table.rows and len(table.rows) == 1 and not self._is_wanted(name)]
        entries = [
            entry_at(table, table.names.index(name)) for table in tables if table.rows is None or table in single
        ]
        return [entry for entry in entries if entry.cells.ndim == 0 or entry.table in single]

    def absence(self, request: Request, advice: str | None = None) -> DataError:
        tables = [self.keywords, *self.tables]
        names = column_names(request)
        lacking = [name for name in names if not any(self._match(table, name) for table in tables)]
        given = [name for table in tables for name in table.names if name]
        if lacking:
            message = f"no data was given for `{request.name}`"
            message += f": nothing is named {listing(lacking)}" if request.columns else ""
        else:
            message = f"no one table has all the columns of `{request.name}`: {listing(names)}"
        nearest = did_you_mean((lacking or names)[0], (name for name in given if name not in self._named))
        found = f"the data has {listing(given)}" if given else f"give a file that has it, or `{request.name}=...`"
        if request.columns and request.name in given:
            nearest = f"the program reads it from {listing(names)}: use that name, or the keyword `{request.name}=...`"
        has_phrases = any(table.rows is not None and not all(map(_is_nameable, table.names)) for table in tables)
        renaming = 'a column of another name is read by `from "its header"`' * (has_phrases and not request.columns)
        hints = dict.fromkeys([nearest or found, renaming, advice, *(table.advice for table in tables)])
        return DataError("data-not-given", message, request.place, "; ".join(filter(None, hints)))

    def refuse_unknown_keywords(self, dimensions: Sequence[str]) -> None:
        known = [*dimensions, *(request.name for request in self._requests), *sorted(self._named)]
        patterns = [_pattern(name) for name in known]
        for name in self.keywords.names:
            if not any(re.fullmatch(pattern, name) for pattern in patterns):
                takes = f"it takes {listing(list(dict.fromkeys(known)))}" if known else "it takes no data"
                message = f"a value was given for `{name}`, but the program has no such data or dimension"
                raise DataError("unknown-data", message, hint=did_you_mean(name, known) or takes)

    def refuse_near_miss(self, request: Request, dimensions: Sequence[str]) -> None:
        """A default must not stand in for data that was given under a misspelt name."""
        meant = column_names(request)[0]
        for table in self.tables:
            could_fit = request.axes or table.rows is None or len(table.rows) == 1
            for name in table.names if could_fit else ():
                unused = name not in dimensions and name not in self._named
                if unused and _is_slip(fold(name), fold(meant)) and (table.rows is None or not self._is_wanted(name)):
                    message = f"`{request.name}` would take its default, though {table.title} has `{name}`"
                    hint = (
                        f'to read that, write `from "{name}"`; if it is something else, give `{request.name}` a value'
                    )
                    raise DataError("ambiguous-data", message, request.place, hint)

    def _is_wanted(self, header: str) -> bool:
        return bool(header.strip() and self._headers.fullmatch(fold(header)))

    def _match(self, table: Table, name: str, keys: Sequence[str] = ()) -> list[int]:
        """The columns that a name or a pattern picks. Only headers are forgiven their case: `n` is not JSON's `N`."""
        if name in table.names:
            return [table.names.index(name)]
        excluded = {column for key in keys for column in self._match(table, key)}
        free = [(column, header) for column, header in enumerate(table.names) if header and column not in excluded]
        found = [column for column, header in free if "*" in name and re.fullmatch(_pattern(name), header)]
        if table.rows is None:
            return found
        pattern = re.compile(_pattern(fold(name)))
        taken = () if name in self._key_names else self._read  # a key may share its column with any declaration
        alike = [column for column, header in free if header not in taken and pattern.fullmatch(fold(header))]
        return found or alike

    def _columns(self, table: Table, name: str, request: Request) -> list[int]:
        return self._match(table, name, () if _is_own_key(request) else request.keys)

    def _holders(self, request: Request) -> list[Table]:
        def holds(table: Table) -> bool:
            return all(self._columns(table, name, request) for name in column_names(request))

        if request.name in self.keywords.names or holds(self.keywords):
            return [self.keywords]
        tables = [table for table in self.tables if holds(table)]
        return [table for table in tables if all(self._match(table, key) for key in request.keys)] or tables

    def _choose(self, request: Request) -> Table | None:
        tables = self._holders(request)
        if len(tables) <= 1:
            return tables[0] if tables else None
        rows = request.axes[:1] if request.axes and isinstance(request.axes[0], str) else None
        neighbours = [self._holders(other) for other in self._requests if other.axes[:1] == rows]
        settled = [table for table in tables if [table] in neighbours]
        if rows and not settled:  # the outcomes beside it may be absent, as in a prediction
            keyed = [self._holders(other) for other in self._requests if other.keys and other.axes[:1] != rows]
            settled = [table for table in tables if [table] not in keyed and request.labels_of]
        if len(settled) == 1:
            return settled[0]
        message = f"{listing(column_names(request))} is in both {tables[0].title} and {tables[1].title}"
        raise DataError("ambiguous-data", message, hint=tables[0].advice or "rename or drop it in one of them")

    def _block(self, request: Request, table: Table, columns: list[int], stacked: bool) -> Block:
        if not stacked:
            refuse_several(table, columns)
            frame: Any = table.fetch(columns[0]) if table.rows is None else None
            if is_frame(frame):
                table = frame_table(f"`{table.names[columns[0]]}` in {table.title}", frame)
                count = len(frame.columns) if hasattr(type(frame), "iloc") else len(table.names)
                keys = [column for key in request.keys for column in self._match(table, key)]
                columns = [column for column in range(count) if column not in keys]
                if not columns:
                    raise DataError("data-shape", f"{table.title} has no columns of values")
                stacked = len(columns) > 1 or len(request.axes) > max(1, len(request.keys))
        entries = tuple(in_declared_order(request, entry_at(table, column), stacked) for column in columns)
        return Block(entries, stacked, self._keys(request, entries[0]))

    def _keys(self, request: Request, entry: Entry) -> tuple[Entry, ...]:
        table = entry.table
        if names_axes(request.keys, entry):
            return ()
        if not request.keys:
            return self._implied_key(request, entry)
        # A series or a mapping among other entries is a table of its own, so its index comes first.
        indexed = len(entry.index) == len(request.keys) and not entry.numbered
        if indexed and table.rows is None:
            by_name = {key.name: key for key in entry.index}
            return tuple(by_name[key] for key in request.keys) if set(by_name) == set(request.keys) else entry.index
        keys = []
        for key in request.keys:
            if not (columns := self._match(table, key) or self._keyword_for(key, table)):
                if entry.index and len(request.keys) == 1 and entry.index[0].name == "index" and indexed:
                    return entry.index
                hint = did_you_mean(key, table.names) or f"it has {listing(table.names)}"
                raise DataError(
                    "data-not-given", f"{table.title} has `{entry.name}`, but not its key `{key}`", hint=hint
                )
            refuse_several(table, columns)
            keys.append(entry_at(table, columns[0]))
        return tuple(keys)

    def _keyword_for(self, key: str, table: Table) -> list[int]:
        """A key names a column, which keywords give under the name of the data that are read from it."""
        readers = {each.name for each in self._requests if fold(key) in map(fold, column_names(each))}
        return [at for at, name in enumerate(table.names) if name in readers and table is self.keywords][:1]

    def _implied_key(self, request: Request, entry: Entry) -> tuple[Entry, ...]:
        """After `data school: School[School]`, that column is the key of all beside it over `School`."""
        if (entry.index and not entry.numbered and entry.table.rows is None) or entry.coordinate(0):
            return ()
        for owner in filter(_is_own_key, self._requests):
            if owner.axes == request.axes[:1] and (columns := self._match(entry.table, column_names(owner)[0])):
                return (entry_at(entry.table, columns[0]),)
        return ()


def column_names(request: Request) -> tuple[str, ...]:
    """The names or patterns under which the data is looked for."""
    return request.columns if isinstance(request.columns, tuple) else (request.columns or request.name,)


def _is_own_key(request: Request) -> bool:
    """Whether it names the rows, as `school: School[School]` does. `parent: Node[Node]` points to other rows."""
    names = {fold(name) for name in (request.name, *column_names(request))}
    return request.axes == (request.labels_of,) and bool(names & {*map(fold, request.keys or map(str, request.axes))})


def _is_nameable(header: str) -> bool:
    return not header or fold(header).isidentifier()


def _pattern(name: str) -> str:
    return ".*".join(map(re.escape, name.split("*")))


def _is_slip(given: str, meant: str) -> bool:
    """Whether two names are a slip of the fingers apart. Short or numbered names differ that little on purpose."""
    if len(meant) < 4 or (given != meant and given.rstrip("0123456789_") == meant.rstrip("0123456789_")):
        return False
    likeness = difflib.SequenceMatcher(None, given, meant).ratio()
    return likeness > 0.82 or (likeness >= 0.75 and sorted(given) == sorted(meant))
