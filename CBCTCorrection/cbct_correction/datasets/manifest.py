"""The list of a folder of CTs, with each one's site and split."""

from dataclasses import dataclass
from pathlib import Path

from cbct_correction.errors import CBCTError
from cbct_correction.io.spreadsheets import naming_the_file, read_table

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
    subjects = []
    with naming_the_file(manifest):
        table = read_table(manifest.read_text("utf-8-sig"), lambda cells: set(_COLUMNS) <= set(map(str.lower, cells)))
        if not table:
            raise CBCTError(f"No line names the columns {', '.join(_COLUMNS)}.")
        titles = [title.lower() for title in table.header]
        if repeated := [title for title in (*_COLUMNS, "subject") if titles.count(title) > 1]:
            raise CBCTError(f"The column {repeated[0]!r} appears twice.")
        for line in table.rows:
            with table.row(line) as cells:
                row = dict(zip(titles, cells, strict=False))
                if row["split"].lower() not in _SPLITS:
                    raise CBCTError(f"split must be train or test, not {row['split']!r}")
                if not row["file"]:
                    raise CBCTError("it names no file")
            if row["split"].lower() == split:
                path = folder / row["file"].replace("\\", "/")
                subjects.append(Subject(path, row["site"].lower(), row.get("subject", "").casefold()))
        if not subjects:
            raise CBCTError(f"It lists no CT with split '{split}'.")
    return subjects
