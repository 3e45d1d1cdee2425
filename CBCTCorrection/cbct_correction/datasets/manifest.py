"""The list of a folder of CTs, with each one's site and split."""

import csv
from dataclasses import dataclass
from pathlib import Path

from cbct_correction.errors import CBCTError

MANIFEST = "manifest.csv"
_COLUMNS = ("file", "site", "split")
_SPLITS = ("train", "test")


@dataclass(frozen=True)
class Subject:
    path: Path
    site: str
    patient: str = ""
    """From the optional column `subject`."""


def list_subjects(folder: Path, split: str) -> list[Subject]:
    """The CTs that the folder's manifest puts in `split`."""
    manifest = folder / MANIFEST
    try:
        rows = list(csv.DictReader(manifest.read_text("utf-8-sig").splitlines(), restval=""))
    except (OSError, UnicodeError, csv.Error) as error:
        raise CBCTError(f"Cannot read {manifest} as UTF-8 CSV: {error}") from error
    rows = [{str(name).strip().lower(): str(value).strip() for name, value in row.items()} for row in rows]
    if not rows or not set(_COLUMNS) <= set(rows[0]):
        raise CBCTError(f"{manifest} must start with the comma-separated column names {', '.join(_COLUMNS)}.")
    for line, row in enumerate(rows, 2):
        if row["file"] and row["split"].lower() not in _SPLITS:
            raise CBCTError(f"{manifest}, line {line}: split must be train or test, not {row['split']!r}.")
    subjects = [
        Subject(folder / row["file"], row["site"].lower(), row.get("subject", "").casefold())
        for row in rows
        if row["split"].lower() == split
    ]
    if not subjects:
        raise CBCTError(f"{manifest} lists no CT with split '{split}'.")
    return subjects
