"""Reads a DICOM RT Structure Set (PS3.3 C.8.8.5 to C.8.8.8). A bad contour or structure costs only itself."""

import re
import statistics
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from pydicom import Dataset
from scipy.spatial.transform import Rotation

from cbct_correction.errors import CBCTError
from cbct_correction.image.grid import affine
from cbct_correction.image.structure import Slab, Structure, StructureKind
from cbct_correction.io.dicom.attributes import dataset
from cbct_correction.io.dicom.files import damage_as_error
from cbct_correction.io.dicom.objects import is_cut, items, referenced_series
from cbct_correction.io.names import distinct

_SAME_PLANE_MM = 0.1
_FLAT_MM = 1.0
_THICKEST_SLICE_MM = 10.0
_FURTHEST_MM = 10_000
_KIND_OF_TYPE: dict[str, StructureKind] = {
    **dict.fromkeys(("PTV", "CTV", "GTV"), "target"),
    **dict.fromkeys(("SUPPORT", "FIXATION"), "support"),
    "EXTERNAL": "body",
    "BOLUS": "bolus",
}
_KIND_OF_NAME: dict[str, StructureKind] = {
    r"i?[gcpi]tv|target|tumou?r": "target",
    r"(body|external|outer ?contour|outline|patient)[\W\d_]*$": "body",
    r".*couch|table": "support",
    r"bolus": "bolus",
}
_ORGAN_TYPES = ("", "ORGAN", "OAR", "AVOIDANCE", "CAVITY")


@dataclass(frozen=True)
class StructureSet:
    structures: list[Structure]
    notes: list[str]
    """A sentence for each structure of which something was left out."""
    series: set[str]
    """The UIDs of the series that it was drawn on."""


class _Contour(NamedTuple):
    kind: str
    points: np.ndarray

    @property
    def is_closed(self) -> bool:
        return self.kind.startswith("CLOSED") and len(self.points) > 2


def read_structures(instance: Dataset, slice_mm: float) -> StructureSet:
    """`slice_mm` is the thickness of a contour where the set itself does not show how far apart its slices are."""
    with damage_as_error("structure set"):
        if is_cut(instance):
            raise CBCTError("The DICOM structure set is cut short or damaged.")
        described, drawn = _described(instance), defaultdict[object, list[_Contour]](list)
        for item in items(instance, "ROIContourSequence"):
            drawn[item.get("ReferencedROINumber")] += [
                _Contour(str(contour.get("ContourGeometricType") or "CLOSED_PLANAR"), contour_points(contour))
                for contour in items(item, "ContourSequence")
            ]
        series = referenced_series(instance)
    centres = np.array([one.points.mean(0) for group in drawn.values() for one in group if one.is_closed])
    frame = statistics.mode([structure.frame for structure in described if structure.frame] or [""])
    structures, notes = [], []
    for structure in described:
        contours = drawn.pop(structure.number, [])
        if structure.frame not in ("", frame):
            notes.append(f"'{structure.name}' lies in another frame of reference than the rest, and was left out.")
            continue
        points = [contour.points for contour in contours if contour.kind == "POINT" and len(contour.points)]
        axes, flat = _in_one_plane([contour.points for contour in contours if contour.is_closed])
        slabs = _slabs(flat, centres.reshape(-1, 3) @ axes[:, 2], slice_mm)
        placed = replace(structure, slabs=slabs, to_world=affine(axes, (0, 0, 0)), frame=frame)
        structures.append(replace(placed, points=np.vstack([structure.points, *points])))
        if lost := len(contours) - len(points) - len(flat):
            share = f"{lost} of the {len(contours)} contours of '{structure.name}'"
            notes.append(f"{share} cannot be used, being damaged, open or not flat.")
    if unclaimed := sum(map(len, drawn.values())):
        notes.append(f"{unclaimed} contours have no valid ROI number, and were left out.")
    return StructureSet(structures, notes, series)


def contour_points(contour: Dataset) -> np.ndarray:
    """[n, 3] in LPS, and none if they are damaged."""
    values = _numbers(contour, "ContourData")
    return (values if len(values) % 3 == 0 and (abs(values) < _FURTHEST_MM).all() else values[:0]).reshape(-1, 3)


def _numbers(item: Dataset, keyword: str) -> np.ndarray:
    """Empty if missing or damaged. pydicom parses numbers slowly, and not at all if they take over 64 kB (CP-1066)."""
    value = item.get_item(keyword).value if keyword in item else None
    if isinstance(value, bytes):
        value = value.rstrip(b" \0").split(b"\\")
    try:
        return np.asarray_chkfinite(value, float).ravel()
    except (TypeError, ValueError):
        return np.empty(0)


def _described(instance: Dataset) -> list[Structure]:
    """Every structure, as yet without contours. Three sequences each hold a part of what is known of it."""
    rois: dict[int, Dataset] = defaultdict(lambda: dataset(SpecificCharacterSet=instance.get("SpecificCharacterSet")))
    for keyword in ("StructureSetROISequence", "ROIContourSequence", "RTROIObservationsSequence"):
        for item in items(instance, keyword):
            number = item.get("ROINumber", item.get("ReferencedROINumber"))
            if isinstance(number, int) and (number in rois or keyword != "RTROIObservationsSequence"):
                rois[number].update(item)
    names = distinct(str(roi.get("ROIName") or f"ROI {number}") for number, roi in rois.items())
    return [_structure(name, int(number), roi) for name, (number, roi) in zip(names, rois.items(), strict=True)]


def _structure(name: str, number: int, roi: Dataset) -> Structure:
    interpreted = str(roi.get("RTROIInterpretedType") or "")
    # Some systems call everything an ORGAN, so the name comes before that type.
    named = (kind for start, kind in _KIND_OF_NAME.items() if re.match(start, name, re.IGNORECASE))
    otherwise: StructureKind = "organ" if interpreted in _ORGAN_TYPES else "other"
    densities = [
        float(value)
        for item in items(roi, "ROIPhysicalPropertiesSequence")
        if item.get("ROIPhysicalProperty") == "REL_ELEC_DENSITY"
        for value in _numbers(item, "ROIPhysicalPropertyValue")
    ]
    colour = tuple(_numbers(roi, "ROIDisplayColor").clip(0, 255).astype(int).tolist())
    return Structure(
        name,
        number=number,
        kind=_KIND_OF_TYPE.get(interpreted) or next(named, otherwise),
        colour=colour if len(colour) == 3 else Structure.colour,
        density=densities[0] if densities else None,
        frame=str(roi.get("ReferencedFrameOfReferenceUID") or ""),
        interpreted_type=interpreted,
        description=str(roi.get("ROIDescription") or ""),
    )


def _in_one_plane(contours: list[np.ndarray]) -> tuple[np.ndarray, list[np.ndarray]]:
    """Axes whose third is the contours' normal, by Newell's method, and in them the contours that are flat."""
    areas = (np.cross(points - points[0], np.roll(points, -1, 0) - points[0]).sum(0) for points in contours)
    normals = [area / np.linalg.norm(area) * np.sign(area[abs(area).argmax()]) for area in areas if area.any()]
    normal = np.median(normals or [(0, 0, 1)], axis=0)  # A stray contour must not tilt the rest.
    axes = Rotation.align_vectors([normal if normal.any() else normals[0]], [(0, 0, 1)])[0].as_matrix()
    return axes, [turned for points in contours if np.ptp((turned := points @ axes)[:, 2]) < _FLAT_MM]


def _slabs(contours: list[np.ndarray], all_heights: np.ndarray, slice_mm: float) -> tuple[Slab, ...]:
    """Each plane reaches half way to the next slice. `all_heights` are those of the whole set's contours."""
    if not contours:
        return ()
    own = np.array([points[:, 2].mean() for points in contours])
    planes = _planes(own)
    if len(planes) < 4:  # too few to show the slices' spacing
        planes = _planes(np.append(all_heights, own))
    gaps = np.diff(planes)
    possible = gaps <= _THICKEST_SLICE_MM
    typical = np.median(gaps[possible]) if possible.any() else slice_mm
    # The spacing can change along a scan, but a gap that is wider than both its neighbours is one in the structure.
    steps = np.pad(np.where(possible, gaps, typical) if len(gaps) else [typical], 1, "reflect")
    reach = np.pad(np.minimum(steps[1:-1], np.maximum(steps[:-2], steps[2:])), 1, "edge") / 2
    polygons: dict[int, dict[bytes, np.ndarray]] = defaultdict(dict)
    for points, at in zip(contours, np.searchsorted(planes, own, "right") - 1, strict=True):
        polygons[at][points.tobytes()] = points[:, :2]  # A contour that is written twice would be a hole in itself.
    return tuple(
        Slab(planes[at] - reach[at], planes[at] + reach[at + 1], list(polygons[at].values())) for at in sorted(polygons)
    )


def _planes(heights: np.ndarray) -> np.ndarray:
    ordered = np.sort(heights)
    return ordered[np.diff(ordered, prepend=-np.inf) > _SAME_PLANE_MM]
