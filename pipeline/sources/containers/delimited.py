"""CSV and TSV."""

import csv
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import IO, NamedTuple

from groundset.errors import Rejection
from groundset.pipeline.sources.containers.streams import (
    MAX_RECORD_SIZE,
    Entry,
    Row,
    bounded_lines,
    check_size,
    check_text,
)

csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_SIZE))


class Header(NamedTuple):
    line_number: int
    delimiter: str
    names: tuple[str, ...]


def possible_headers(lines: list[str]) -> Iterator[Header]:
    """Each way to read one of the first lines as column names. Exports often put a title above them."""
    for number, line in enumerate(lines[:20], 1):
        for delimiter in sorted(",\t;|", key=line.count, reverse=True):
            with suppress(csv.Error):
                names = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
                while names and not names[-1].strip():
                    names.pop()
                if names:
                    yield Header(number, delimiter, tuple(name.strip() for name in names))


def read_delimited(text: IO[str], header: Header) -> Iterator[Entry]:
    lines = _Lines(islice(enumerate(bounded_lines(text), 1), header.line_number, None))
    rows = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    while True:
        lines.start_row()
        try:
            cells = [cell.strip() for cell in _next_row(rows, lines, header.delimiter)]
            # A header comes again where files were joined.
            if any(cells) and tuple(cells[: len(header.names)]) != header.names:
                check_text("".join(line for _, line in lines.row))
                yield lines.row[0][0], _named(cells, header.names)
        except StopIteration:
            return
        except Rejection as rejection:
            yield lines.row[0][0], rejection


class _Lines:
    """Feeds `csv.reader`, and can hand back the lines that an unclosed quote swallowed."""

    def __init__(self, numbered: Iterator[tuple[int, str]]) -> None:
        self._numbered = numbered
        self._returned: deque[tuple[int, str]] = deque()
        self.start_row()

    def start_row(self) -> None:
        self.row: list[tuple[int, str]] = []
        self._size = 0

    def keep_first_line(self) -> str:
        self._returned.extendleft(reversed(self.row[1:]))
        del self.row[1:]
        return self.row[0][1]

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> str:
        number, line = self._returned.popleft() if self._returned else next(self._numbered)
        self.row.append((number, line))
        self._size += len(line)
        if self._size > MAX_RECORD_SIZE:
            raise csv.Error
        return line


def _next_row(rows: Iterator[list[str]], lines: _Lines, delimiter: str) -> list[str]:
    try:
        return next(rows)
    except csv.Error:
        line = lines.keep_first_line()
    check_size(len(line))
    if delimiter == "\t":  # most TSV writers do not quote, so this quote belongs to the text
        return line.split("\t")
    raise Rejection("bad_record", "a quote is not closed, or one inside a quoted cell is not doubled")


def _named(cells: list[str], names: tuple[str, ...]) -> Row:
    if len(cells) < len(names) or any(cells[len(names) :]):
        raise Rejection("bad_record", f"the row has {len(cells)} cells and the header has {len(names)}")
    return Row(zip(names, cells, strict=False))
