"""The structures of a DICOM RTSTRUCT, as ROIs."""

from cbct_correction.evaluation.rois.roi import Roi
from cbct_correction.image.structure import Structure


def structure_rois(structure: Structure, size_mm: float) -> list[Roi]:
    """A cube of `size_mm` for each of its points, and its volume. One that was never drawn gives an empty ROI."""
    rois = [Roi.box(structure.name, point, size_mm) for point in structure.points]
    if not structure.is_empty:
        grid = structure.own_grid()
        rois.append(Roi.segment(structure.name, structure.mask(grid), grid))
    return rois or [Roi.box(structure.name, (0, 0, 0), 0)]
