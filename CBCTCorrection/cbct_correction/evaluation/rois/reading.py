"""The one way in for ROIs on disk."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from cbct_correction.errors import CBCTError
from cbct_correction.evaluation.rois.labels import label_rois, read_labels
from cbct_correction.evaluation.rois.markups import Markups, parse_markups, parse_points
from cbct_correction.evaluation.rois.roi import Roi, tissue_named
from cbct_correction.evaluation.rois.template import bundled_templates, parse_template
from cbct_correction.image.grid import VoxelGrid
from cbct_correction.image.scan import Scan
from cbct_correction.io.formats import image_extension
from cbct_correction.io.quiet import quietly
from cbct_correction.io.spreadsheets import naming_the_file

_MAX_TEXT_MB = 50

RoiSource = Roi | sitk.Image | str | Path


@dataclass(frozen=True)
class Frames:
    """What tells whether an ROI was drawn on the scan or on the reference, which it must then follow."""

    scan_uid: str = ""
    reference_uid: str = ""
    reference: VoxelGrid | None = None
    """As it was before it was moved."""
    onto_scan: np.ndarray = field(default_factory=lambda: np.eye(4))
    scan_series: str = ""
    patient_position: str = ""
    """As the scan's DICOM gives it."""

    def by_uid(self, roi: Roi, uid: str, drawn_on: set[str]) -> Roi:
        """The two can share a frame of reference, so the series that it was `drawn_on` come first."""
        if self.scan_series in drawn_on:
            return roi
        if uid and uid == self.reference_uid:
            return roi.moved(self.onto_scan)
        if uid and self.scan_uid and uid != self.scan_uid:
            raise CBCTError("Its structures were drawn in another frame of reference than the scans'.")
        if not (self.scan_uid or self.reference_uid or np.allclose(self.onto_scan, np.eye(4))):
            raise CBCTError("Without the scans' DICOM, one cannot tell which of the two it was drawn on.")
        return roi

    def by_grid(self, roi: Roi, scan: VoxelGrid) -> Roi:
        on_scan, on_reference = (
            grid is not None and not roi.is_empty and roi.grid.offset_in(grid) is not None
            for grid in (scan, self.reference)
        )
        return roi.moved(self.onto_scan) if on_reference and not on_scan else roi


def roi_file(name_or_file: str | Path) -> Path:
    return bundled_templates().get(str(name_or_file), Path(name_or_file).expanduser())


def read_rois(
    source: RoiSource, scan: Scan, size_mm: float, frames: Frames | None = None, anonymous: bool = False
) -> Markups:
    """The ROIs of a file, bundled template or label image, placed on `scan`. Points become cubes of `size_mm`.

    An ROI with no name of its own takes the file's. If `anonymous`, it takes only the tissue that this mentions.
    """
    frames = frames or Frames()
    if isinstance(source, Roi):
        return Markups([source])
    if isinstance(source, sitk.Image):
        return Markups([frames.by_grid(roi, scan.grid) for roi in label_rois(source, "Label")])
    path = roi_file(source)
    name = path.name[: -len(extension)] if (extension := image_extension(path)) else path.stem.removesuffix(".mrk")
    with naming_the_file(source), quietly():
        found = _read(path, (tissue_named(name) or "ROI") if anonymous else name, scan, size_mm, frames)
        if not found.rois and found.line_mm is None:
            raise CBCTError("It holds no ROI.")
    return found


def _contents(path: Path) -> bytes:
    if path.stat().st_size > _MAX_TEXT_MB * 1e6:
        raise CBCTError(f"It is larger than the limit of {_MAX_TEXT_MB} MB for a list of ROIs.")
    return path.read_bytes()


def _read(path: Path, name: str, scan: Scan, size_mm: float, frames: Frames) -> Markups:
    if not path.exists():
        raise CBCTError(f"It is neither a file nor a bundled template ({', '.join(bundled_templates())}).")
    if extension := image_extension(path):
        return Markups([frames.by_grid(roi, scan.grid) for roi in read_labels(path, extension, name)])
    if path.suffix.lower() in (".csv", ".fcsv", ".tsv", ".txt"):
        return parse_points(_contents(path).decode("utf-8-sig"), size_mm, path.suffix.lower() == ".fcsv")
    if path.suffix.lower() == ".json":
        content = json.loads(_contents(path))
        if isinstance(content, dict) and "markups" in content:
            return parse_markups(content["markups"], name, size_mm)
        return Markups(parse_template(content, scan))

    from pydicom.uid import RTStructureSetStorage

    from cbct_correction.evaluation.rois.rtstruct import structure_rois
    from cbct_correction.io.dicom.objects import read_objects
    from cbct_correction.io.dicom.rtstruct import read_structures

    found = read_objects(path, RTStructureSetStorage)
    if len(found) > 1:
        raise CBCTError(f"It holds {len(found)} structure sets; name the file of one.")
    if not found:
        raise CBCTError("It is not a markups file, point list, template, segmentation, label map or RTSTRUCT.")
    drawn = read_structures(found[0], scan.grid.spacing_mm[0])
    rois = [(roi, structure.frame) for structure in drawn.structures for roi in structure_rois(structure, size_mm)]
    return Markups([frames.by_uid(roi, uid, drawn.series) for roi, uid in rois], notes=drawn.notes)
