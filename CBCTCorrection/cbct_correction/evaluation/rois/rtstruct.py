"""The structures of a DICOM RTSTRUCT."""

import numpy as np
from pydicom import Dataset

from cbct_correction.evaluation.rois.roi import Roi
from cbct_correction.image.grid import VoxelGrid, affine

_MAX_PIXELS = 500
_FINEST_MM = 0.2
_SAME_PLANE_MM = 0.1
_THICKEST_SLICE_MM = 10.0


def structure_rois(structures: Dataset, size_mm: float, slice_mm: float) -> list[tuple[Roi, str]]:
    """Each structure with its frame of reference. A point becomes a cube, and a lone contour is `slice_mm` thick."""
    drawn = {item.ReferencedROINumber: item.get("ContourSequence") or [] for item in structures.ROIContourSequence}
    outlines = {
        number: [_points(contour) for contour in contours if contour.ContourGeometricType.startswith("CLOSED")]
        for number, contours in drawn.items()
    }
    everything = [outline for group in outlines.values() for outline in group]
    axes = _plane_axes(everything)
    gaps = np.diff(sorted(outline.mean(0) @ axes[:, 2] for outline in everything))
    gaps = gaps[(gaps > _SAME_PLANE_MM) & (gaps <= _THICKEST_SLICE_MM)]
    step_mm = float(np.median(gaps)) if gaps.size else slice_mm
    found = []
    for item in structures.StructureSetROISequence:
        name = str(item.get("ROIName") or f"ROI {item.ROINumber}")
        points = [_points(c)[0] for c in drawn.get(item.ROINumber, []) if c.ContourGeometricType == "POINT"]
        rois = [Roi.box(name, point, size_mm) for point in points]
        if own := outlines.get(item.ROINumber):
            rois.append(_filled(name, [outline @ axes for outline in own], step_mm).moved(affine(axes, (0, 0, 0))))
        frame = str(item.get("ReferencedFrameOfReferenceUID") or "")
        found += [(roi, frame) for roi in rois or [Roi.box(name, (0, 0, 0), 0)]]
    return found


def _points(contour: Dataset) -> np.ndarray:
    return np.asarray_chkfinite(contour.ContourData, dtype=float).reshape(-1, 3)


def _plane_axes(outlines: list[np.ndarray]) -> np.ndarray:
    """Two directions in the contours' plane and its normal, as columns."""
    areas = [np.cross(points - points[0], np.roll(points, -1, 0) - points[0]).sum(0) for points in outlines]
    normal = max([np.array([0, 0, 1e-9]), *areas], key=lambda area: float(area @ area))
    normal = normal / np.linalg.norm(normal)
    across = np.cross(normal, np.eye(3)[np.abs(normal).argmin()])
    across /= np.linalg.norm(across)
    return np.column_stack([across, np.cross(normal, across), normal])


def _filled(name: str, outlines: list[np.ndarray], step_mm: float) -> Roi:
    """By the even-odd rule, so that a contour inside another is a hole."""
    points = np.concatenate(outlines)
    low, extent = points.min(0), np.ptp(points, axis=0)
    pixel_mm = max(_FINEST_MM, extent[:2].max() / _MAX_PIXELS)
    spacing, origin = np.array([pixel_mm, pixel_mm, step_mm]), low + np.array([0.5, 0.5, 0]) * pixel_mm
    columns, rows, slices = (extent / spacing).round().astype(int) + 1
    crossings = np.zeros((slices, rows, columns + 1), np.uint8)
    heights = np.array([outline[:, 2].mean() for outline in outlines])
    for k, plane in enumerate(crossings):
        nearest = heights[np.abs(heights - low[2] - k * step_mm).argmin()]
        if abs(nearest - low[2] - k * step_mm) > 0.51 * step_mm:
            continue
        for index in np.flatnonzero(np.abs(heights - nearest) <= _SAME_PLANE_MM):
            x, y, _ = ((outlines[index] - origin) / spacing).T
            next_x, next_y = np.roll(x, -1), np.roll(y, -1)
            row, edge = np.nonzero((y <= np.arange(rows)[:, None]) != (next_y <= np.arange(rows)[:, None]))
            at = x[edge] + (row - y[edge]) / (next_y - y)[edge] * (next_x - x)[edge]
            np.bitwise_xor.at(plane, (row, np.ceil(at).astype(int).clip(0, columns)), 1)
    mask = np.bitwise_xor.accumulate(crossings, axis=2).view(bool)
    return Roi.segment(name, mask, VoxelGrid(mask.shape, affine(np.diag(spacing), origin)))
