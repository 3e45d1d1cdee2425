"""CSV files for spreadsheets."""

import csv
from collections.abc import Iterable
from pathlib import Path

from cbct_correction.io.atomic import replacing


def write_csv(lines: Iterable[Iterable[object]], path: Path) -> None:
    # The byte order mark is what tells Excel the encoding. A file's name need not be valid Unicode.
    with replacing(path) as draft, draft.open("w", newline="", encoding="utf-8-sig", errors="backslashreplace") as file:
        csv.writer(file).writerows(map(_as_cell, line) for line in lines)


def _as_cell(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell
