"""Slicer's markups files, and point lists saved from a spreadsheet."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cbct_correction.errors import CBCTError
from cbct_correction.evaluation.rois.roi import Roi, check_roi_count, tissue_named
from cbct_correction.image.grid import RAS_TO_LPS
from cbct_correction.io.spreadsheets import parse_number, read_table

_COLUMNS = {"label": "name", "size": "size_mm", "expected": "expected_hu", "tolerance": "tolerance_hu"}
_OPTIONAL = ("name", "tissue", "size_mm", "expected_hu", "tolerance_hu")
_SLICERS_OWN = ("defined", "selected", "visible", "locked", "description")
_SYSTEMS = {"lps": np.eye(4), "ras": RAS_TO_LPS, "xyz": np.eye(4)}


@dataclass
class Markups:
    rois: list[Roi] = field(default_factory=list)
    line_mm: np.ndarray | None = None
    """The two ends of a line to draw the profile along."""
    notes: list[str] = field(default_factory=list)
    """What the file held and could not be used."""


def parse_markups(markups: Any, name: str, size_mm: float) -> Markups:
    """From the "markups" of a .mrk.json, which does not store the nodes' names."""
    found = Markups()
    try:
        check_roi_count(sum(len(markup.get("controlPoints", ())) or 1 for markup in markups))
        for markup in markups:
            to_lps = _SYSTEMS[markup.get("coordinateSystem", "LPS").lower()]
            points = [one for one in markup.get("controlPoints", ()) if one.get("positionStatus") in (None, "defined")]
            if markup["type"] == "ROI":
                if markup.get("insideOut"):
                    raise CBCTError("The ROI is inside out; turn that off in the Markups module.")
                centre, size, axes = (_finite(markup[key]) for key in ("center", "size", "orientation"))
                found.rois.append(Roi.box(markup.get("name") or name, centre, size, axes.reshape(3, 3)).moved(to_lps))
            elif markup["type"] == "Line":
                found.line_mm = _finite([point["position"] for point in points]).reshape(2, 3) @ to_lps[:3, :3]
            elif markup["type"] == "Fiducial":
                for point in points:
                    label = point.get("label") or name
                    tissue = tissue_named(label) or tissue_named(name)
                    found.rois.append(Roi.box(label, _finite(point["position"]), size_mm, None, tissue).moved(to_lps))
            else:
                raise CBCTError(f"A {markup['type']} markup encloses no volume; use an ROI, a point list or a line.")
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise CBCTError("A markup in it is incomplete or damaged; save it again from Slicer.") from error
    return found


def parse_points(text: str, size_mm: float, is_fcsv: bool) -> Markups:
    """From a .fcsv, or from a table whose header names the columns l, p, s or r, a, s or x, y, z."""
    if is_fcsv := is_fcsv or "# columns =" in text:
        # Slicer writes two more cells than the header names, and can put a carriage return before them.
        text = re.sub(r"(?m)^# *columns *=(.*)", r"\1,,", "\n".join(text.replace("\r,", ",").splitlines()))
    sheet = read_table(text, lambda cells: bool(_system(cells)))
    if sheet is None:
        raise CBCTError("No line names the columns. A point list needs l, p, s or r, a, s or x, y, z, in mm.")
    check_roi_count(len(sheet.rows))
    columns, system = list(map(_column, sheet.header)), _system(sheet.header)
    if repeated := [key for key, count in Counter(columns).items() if key and count > 1]:
        raise CBCTError(f"The column {repeated[0]!r} appears twice.")
    to_lps, found = _SYSTEMS[_fcsv_system(text) if is_fcsv and system == "xyz" else system], Markups()
    for line in sheet.rows:
        with sheet.row(line) as cells:
            row = {"name": f"Point {len(found.rois) + 1}"} | {
                key: cell for key, cell in zip(columns, cells, strict=False) if cell
            }
            if row.get("defined") != "0":
                found.rois.append(_cube(row, system, size_mm, sheet.separator).moved(to_lps))
    known = {"", *system, *_OPTIONAL, *_SLICERS_OWN}
    if not is_fcsv and (unknown := [repr(title) for title in sheet.header if _column(title) not in known]):
        found.notes.append(
            f"A point list's columns {', '.join(unknown)} were not used. It can have {', '.join(_OPTIONAL)}."
        )
    return found


def _fcsv_system(text: str) -> str:
    """The coordinate system that the file states. Older files state none, and are RAS."""
    stated = re.search(r"(?mi)^\W*CoordinateSystem *= *(\w+)", text)
    system = {"0": "ras", "RAS": "ras", "1": "lps", "LPS": "lps"}.get(stated[1].upper() if stated else "RAS")
    if system is None:
        raise CBCTError("Its CoordinateSystem is neither RAS nor LPS; save it again from Slicer.")
    return system


def _cube(row: dict[str, str], system: str, size_mm: float, separator: str) -> Roi:
    centre = [parse_number(row.get(key, ""), key, separator) for key in system]
    given = {
        key: parse_number(row[key], key, separator) for key in ("size_mm", "expected_hu", "tolerance_hu") if key in row
    }
    if min(given.get("size_mm", 0), given.get("tolerance_hu", 0)) < 0:
        raise CBCTError("a size or tolerance cannot be negative")
    roi = Roi.box(row["name"], centre, given.get("size_mm", size_mm), tissue=row.get("tissue", "").lower() or None)
    return replace(roi, expected_hu=given.get("expected_hu"), tolerance_hu=given.get("tolerance_hu"))


def _system(header: list[str]) -> str:
    return next((system for system in _SYSTEMS if set(system) <= set(map(_column, header))), "")


def _column(title: str) -> str:
    """Takes "Expected HU", "expected_hu" and "Expected (HU)" as one."""
    key = "_".join(word for word in re.findall(r"\w+", title.lower().replace("_", " ")) if word not in ("mm", "hu"))
    return _COLUMNS.get(key, key)


def _finite(values: Any) -> np.ndarray:
    return np.asarray_chkfinite(values, dtype=float)
