"""Slicer's markups files, and point lists saved from a spreadsheet."""

import csv
import math
import re
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cbct_correction.errors import CBCTError
from cbct_correction.evaluation.rois.roi import Roi, tissue_named
from cbct_correction.image.grid import RAS_TO_LPS

_COLUMNS = {"label": "name", "size": "size_mm", "expected": "expected_hu", "tolerance": "tolerance_hu"}
_SYSTEMS = {"lps": np.eye(4), "ras": RAS_TO_LPS, "xyz": np.eye(4)}


@dataclass
class Markups:
    rois: list[Roi] = field(default_factory=list)
    line_mm: np.ndarray | None = None
    """The two ends of a line to draw the profile along."""


def parse_markups(markups: Any, name: str, size_mm: float) -> Markups:
    """From the "markups" of a .mrk.json, which does not store the nodes' names."""
    found = Markups()
    try:
        for markup in markups:
            to_lps = _SYSTEMS[markup.get("coordinateSystem", "LPS").lower()]
            points = [
                point
                for point in markup.get("controlPoints", ())
                if point.get("positionStatus", "defined") == "defined"
            ]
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


def parse_points(text: str, size_mm: float) -> list[Roi]:
    """From a .fcsv, or from a table whose header names the columns l, p, s or r, a, s or x, y, z."""
    lines = text.splitlines(keepends=True)
    start, delimiter, header, system = _find_header(lines)
    is_fcsv_in_ras = system == "xyz" and re.search(r"(?m)^# *CoordinateSystem *= *(0|RAS)\b", text)
    to_lps = RAS_TO_LPS if is_fcsv_in_ras else _SYSTEMS[system]
    rois: list[Roi] = []
    rows = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True)
    for cells in rows:
        row = {key: " ".join(cell.split()) for key, cell in zip(header, cells, strict=False) if cell.strip()}
        if not row or (cells[0].startswith("#") and len(cells) < 3) or row.get("defined") == "0":
            continue
        try:
            # A .fcsv has two more columns than its header names.
            if any(map(str.strip, cells[len(header) :])) and "associatednodeid" not in header:
                raise CBCTError("it has more cells than the header; put quotes around any that holds the separator")
            name = row.get("name") or f"Point {len(rois) + 1}"
            centre = [parse_number(row.get(key, ""), key, delimiter) for key in system]
            size, expected, tolerance = (
                parse_number(row[key], key, delimiter) if key in row else None
                for key in ("size_mm", "expected_hu", "tolerance_hu")
            )
            if (size or 0) < 0 or (tolerance or 0) < 0:
                raise CBCTError("a size or tolerance cannot be negative")
        except CBCTError as error:
            raise CBCTError(f"Line {start + 1 + rows.line_num}: {error}.") from error
        tissue = row["tissue"].lower() if "tissue" in row else None
        roi = Roi.box(name, centre, size_mm if size is None else size, None, tissue).moved(to_lps)
        rois.append(replace(roi, expected_hu=expected, tolerance_hu=tolerance))
    return rois


def _find_header(lines: list[str]) -> tuple[int, str, list[str], str]:
    for index, line in enumerate(lines):
        for delimiter in ",;\t":
            cells = next(csv.reader([re.sub(r"^# *columns *=", "", line)], delimiter=delimiter, skipinitialspace=True))
            header = [_column(cell) for cell in cells]
            if system := next((system for system in _SYSTEMS if set(system) <= set(header)), None):
                if repeated := [key for key in header if key and header.count(key) > 1]:
                    raise CBCTError(f"The column {repeated[0]!r} appears twice.")
                return index, delimiter, header, system
    raise CBCTError("No line names the columns. A point list needs l, p, s or r, a, s or x, y, z, in mm.")


def _column(title: str) -> str:
    """Takes "Expected HU", "expected_hu" and "Expected (HU)" as one."""
    key = "_".join(word for word in re.findall(r"\w+", title.lower().replace("_", " ")) if word not in ("mm", "hu"))
    return _COLUMNS.get(key, key)


def parse_number(text: str, key: str, delimiter: str = ",") -> float:
    """With a decimal point or comma. `key` names it in the error, which is a clause."""
    text = text.strip().replace("\N{MINUS SIGN}", "-")
    # Where commas are decimal, points group thousands. Only HU are likely to be that large.
    grouping = "." * key.endswith("_hu") if delimiter == ";" else ","
    if (found := re.fullmatch(r"[-+]?[1-9]\d{0,2}([.,])\d{3}", text)) and found[1] == grouping:
        raise CBCTError(
            f"{key} is {text!r}, whose separator may be for decimals or thousands; use fewer digits or none"
        )
    try:
        if math.isfinite(value := float(text.replace(",", "."))):
            return value
    except ValueError:
        pass
    raise CBCTError(f"{key} is {text!r}, which is not a number")


def _finite(values: Any) -> np.ndarray:
    return np.asarray_chkfinite(values, dtype=float)
