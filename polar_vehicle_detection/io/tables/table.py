"""The one reader of users' CSV and text tables, and the writer of ours."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, product
from pathlib import Path
from typing import TypeVar

import numpy as np

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.limits import MAX_TABLE_BYTES, read_text
from polar_vehicle_detection.io.tables import cells

# The comma comes late, as it may be the decimal mark of a table with another separator.
SEPARATORS = ("\t", ";", "|", ",", " ")
COMMENT = re.compile(r"#(?!N/A$|[A-Z/0]+[!?]$)")  # but not a spreadsheet's #VALUE!
BLANKS = ("", "nan", "na", "n/a", "#n/a", "null", "-")
AND_MORE = "..."
MAX_TITLE_LINES = 50
ROWS_THAT_SHOW_THE_DECIMAL_MARK = 2000


@dataclass(frozen=True)
class Table:
    """A file's rows. `name in table` says whether it has a column."""

    path: Path
    columns: list[str]
    rows: list[list[str]]
    lines: list[int]  # where each row is in the file, from 1
    decimal_mark: str | None

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, column: str) -> bool:
        return column in self.columns

    def text(self, column: str) -> list[str]:
        """Return a column's cells; they are empty if the table lacks it."""
        return [cells.unguarded(cell) for cell in self._cells(column, self.rows)]

    def numbers(self, *columns: str, blank: float | None = None) -> np.ndarray:
        """Return (rows, columns) floats, or refuse a bad cell by its line.

        An empty cell is refused too, unless `blank` gives its value.
        """
        values = self.numbers_or_nan(*columns)
        for row, column in np.argwhere(np.isnan(values)):
            cell = self._cell(row, columns[column])
            if blank is None or cell.lower() not in BLANKS or not self._fits(self.rows[row]):
                raise InputError(f"{self.path}, {self.fault(row, *columns)}")
            values[row, column] = blank
        return values

    def numbers_or_nan(self, *columns: str) -> np.ndarray:
        """Return (rows, columns) floats, with NaN for each cell that is not a finite number."""
        values = [[float(cell or "nan") for cell in self._plain(name)] for name in columns]
        return np.array(values).reshape(len(columns), len(self)).T

    def stamps_ns(self, column: str) -> list[int | None]:
        """Return a column of seconds as exact stamps, with None for each bad cell."""
        return [cell if cell is None else cells.stamp_of(cell) for cell in self._plain(column)]

    def fault(self, row: int, *columns: str) -> str:
        """Say why one of a row's `columns` is not a number."""
        where = f"line {self.lines[row]}"
        if not self._fits(self.rows[row]):
            return f"{where}: {len(self.rows[row])} values for {len(self.columns)} columns"
        for column in columns:
            cell = self._cell(row, column)
            if cells.EITHER_WAY.fullmatch(cell) and self.decimal_mark is None and "," in cell:
                return f"{where}: the comma in {cell} may mark decimals or thousands; use a point"
            if cells.plain_number(cell, self.decimal_mark) is None:
                return f"{where}: {column} is {cell[:40]!r}, not a finite number"
        return where

    def _fits(self, row: list[str]) -> bool:
        # With more cells than columns, nobody can tell which is which.
        return len(row) <= len(self.columns) or self.columns[-1] == AND_MORE

    def _cell(self, row: int, column: str) -> str:
        return self._cells(column, self.rows[row : row + 1])[0]

    def _cells(self, column: str, rows: list[list[str]]) -> list[str]:
        if column not in self:
            return [""] * len(rows)
        index = self.columns.index(column)
        return [row[index] if index < len(row) and self._fits(row) else "" for row in rows]

    def _plain(self, column: str) -> list[str | None]:
        return [
            cells.plain_number(cell, self.decimal_mark) for cell in self._cells(column, self.rows)
        ]


def read_table(
    path: Path, columns: Sequence[str], headerless: Sequence[Sequence[str]] | None = None
) -> Table:
    """Read a table that has at least `columns`, given in lower case.

    Separators, letter case, empty rows, `#` comments and title rows make no difference.
    `headerless` lists the layouts, each of another width, that a file without a header may have.
    By default that is `columns` itself; pass `()` to demand a header. A layout that ends in
    `AND_MORE` takes longer rows too.
    """
    path = Path(path)
    text = read_text(path, MAX_TABLE_BYTES)
    if "\0" in text.rstrip("\0"):
        raise InputError(f"{path} holds NUL bytes, so is not UTF-8 text; save it as UTF-8")
    lines = text.rstrip("\0\x1a").split("\n")
    layouts = [columns] if headerless is None else headerless
    try:
        start, separator, names = _find_start(path, lines, columns, layouts)
        numbered = [
            (number, row)
            for number, row in _rows(lines, start, separator)
            if not COMMENT.match(row[0])
            if _name(row[-1]) != names[-1] or list(map(_name, row)) != names  # joined files
        ]
    except csv.Error as error:
        raise InputError(f"{path} is not a table: {error}") from None
    rows = [row for _, row in numbered]
    mark = cells.decimal_mark(chain.from_iterable(rows[:ROWS_THAT_SHOW_THE_DECIMAL_MARK]))
    return Table(path, names, rows, [number for number, _ in numbered], mark)


def _split(line: str, separator: str) -> list[str]:
    """Split one line. A quote never spans lines, so a stray one spoils only its own row."""
    if separator == " ":
        line = " ".join(line.split())
    row = (
        next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        if '"' in line
        else line.split(separator)
    )
    row = [cell.strip() for cell in row]
    while row and not row[-1]:
        row.pop()
    return row


def _rows(lines: list[str], start: int, separator: str) -> Iterator[tuple[int, list[str]]]:
    for number, line in enumerate(islice(lines, start, None), start + 1):
        if row := _split(line, separator):
            yield number, row


def _name(cell: str) -> str:
    """Return `Time (s)` as `time_s`."""
    return re.sub(r"[\W_]+", "_", cell.lower()).strip("_")


def _is_number(cell: str) -> bool:
    return any(cells.plain_number(cell, mark) for mark in ".,")


def _find_start(
    path: Path, lines: list[str], columns: Sequence[str], layouts: Sequence[Sequence[str]]
) -> tuple[int, str, list[str]]:
    """Return the first line of data, the separator and the columns' names."""
    top = list(islice((i for i, line in enumerate(lines) if line.strip()), MAX_TITLE_LINES))
    if not top:
        raise InputError(f"{path} is empty")
    nearest: list[str] = []
    for index, separator in product(top, SEPARATORS):
        names = [_name(cell) for cell in _split(lines[index].lstrip("#"), separator)]
        if set(columns) <= set(names):
            if twice := [name for name in names if name and names.count(name) > 1]:
                raise InputError(f"{path}, line {index + 1}: two columns are named {twice[0]}")
            return index + 1, separator, names
        nearest = max(nearest, names, key=lambda found: len(set(columns) & set(found)))
    for index, separator in product(top, SEPARATORS):
        row = _split(lines[index], separator)
        layout = next((layout for layout in layouts if _has_layout(row, layout)), None)
        if layout is None:
            continue
        for above in reversed(top[: top.index(index)]):
            title = _split(lines[above], separator)
            numbers = sum(map(_is_number, title))
            if not title or COMMENT.match(title[0]):
                continue
            if numbers > len(title) / 2:  # a damaged row, which must be counted
                index = above
            elif len(title) == len(row) and not numbers:
                # Other names may mean other things, such as a width in place of x2.
                raise _no_header(path, columns, [_name(cell) for cell in title], layouts)
        return index, separator, list(layout)
    raise _no_header(path, columns, nearest, layouts)


def _has_layout(row: list[str], layout: Sequence[str]) -> bool:
    wide_enough = len(row) >= len(layout) - 1 if layout[-1] == AND_MORE else len(row) == len(layout)
    return wide_enough and _is_number(row[0])


def _no_header(
    path: Path, columns: Sequence[str], found: list[str], layouts: Sequence[Sequence[str]]
) -> InputError:
    if found:
        missing = ", ".join(column for column in columns if column not in found)
        return InputError(f"{path} has no column {missing}; its header is {', '.join(found)[:200]}")
    rows = f", or rows of {' '.join(layouts[0])}" if len(layouts) == 1 else ""
    return InputError(f"{path} needs a header with {', '.join(columns)}{rows}")


_Writer = TypeVar("_Writer", bound="TableWriter")


class TableWriter:
    """Writes a CSV file that is whole after every call, whatever stops the program."""

    def __init__(self, path: Path, columns: Sequence[str]) -> None:
        self._path = Path(path)
        self._file = self._path.open("wb", buffering=0)
        self.write_rows([columns])

    def write_row(self, row: Iterable[object]) -> None:
        self.write_rows([row])

    def write_rows(self, rows: Iterable[Iterable[object]]) -> None:
        """Write rows. None and NaN are empty cells, and text never becomes a formula."""
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(map(_spelt, row) for row in rows)
        content = text.getvalue().encode(errors="backslashreplace")
        whole_bytes = self._file.tell()
        try:
            while content:
                content = content[self._file.write(content) :]
        except OSError as error:
            self._file.truncate(whole_bytes)
            raise OSError(error.errno, error.strerror, str(self._path)) from None

    def close(self) -> None:
        self._file.close()

    def __enter__(self: _Writer) -> _Writer:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _spelt(value: object) -> object:
    if isinstance(value, str):
        return cells.guarded(re.sub(r"[\r\n]", " ", value))
    if isinstance(value, bool | np.bool_):
        return int(value)
    if isinstance(value, float | np.floating):
        return str(value) if math.isfinite(value) else ""
    return value
