"""Numbers and text in a table's cells, as programs and spreadsheets spell them."""

import math
import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal

from polar_vehicle_detection.stamped import NS_PER_S

# A spreadsheet runs a cell that starts so as a formula, unless an apostrophe comes first.
FORMULA = re.compile(r"'*\s*[=+\-@]")
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?")
# For each decimal mark, a number whose thousands are grouped.
GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}([,'\s]\d{3})+(\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}([.'\s]\d{3})+(,\d*)?"),
}
EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
LAST_MARK = re.compile(r"[-+]?[\d.,'\s]*([.,])\d+(?:[eE][-+]?\d+|\s?%)?")


def decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the mark that most of the cells prove; 1,234 and 1.234 prove nothing."""
    votes = 0
    for cell in cells:
        found = LAST_MARK.fullmatch(cell)
        if found and cell.count(found[1]) == 1 and not EITHER_WAY.fullmatch(cell):
            votes += 1 if found[1] == "." else -1
    return None if votes == 0 else "." if votes > 0 else ","


def plain_number(cell: str, mark: str | None) -> str | None:
    """Return a finite number as Python spells it, or None if the cell does not surely hold one."""
    if mark != "," and NUMBER.fullmatch(cell):
        return cell if math.isfinite(float(cell)) else None
    cell = unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-").lstrip("'")
    if cell.endswith("%"):
        cell = cell[:-1].rstrip() + "e-2"
    if mark is None and "," in cell and EITHER_WAY.fullmatch(cell):
        return None
    mark = mark or "."
    if GROUPED[mark].fullmatch(cell):
        cell = re.sub(rf"[^-\d{mark}]", "", cell)
    cell = cell.replace(mark, ".")
    return cell if NUMBER.fullmatch(cell) and math.isfinite(float(cell)) else None


def seconds_text(stamp_ns: int) -> str:
    """Return a stamp in seconds, exactly; a float would round an epoch stamp to 0.2 µs."""
    whole, fraction = divmod(abs(int(stamp_ns)), NS_PER_S)
    sign, digits = "-" if stamp_ns < 0 else "", f"{fraction:09d}".rstrip("0") or "0"
    return f"{sign}{whole}.{digits}"


def stamp_of(seconds: str) -> int:
    return round(Decimal(seconds) * NS_PER_S)


def guarded(text: str) -> str:
    return "'" + text if FORMULA.match(text) and not NUMBER.fullmatch(text) else text


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and FORMULA.match(text) else text
