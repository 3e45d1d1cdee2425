"""From images and files to a measurement."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import SimpleITK as sitk

from cbct_correction.errors import CBCTError
from cbct_correction.evaluation.depth.comparison import compare_depths
from cbct_correction.evaluation.depth.density_table import DensityTable
from cbct_correction.evaluation.depth.rays import as_point, as_table
from cbct_correction.evaluation.rois.markups import Markups
from cbct_correction.evaluation.rois.reading import Frames, RoiSource, read_rois
from cbct_correction.evaluation.study import Study
from cbct_correction.evaluation.table import Measurement
from cbct_correction.evaluation.tabulate import tabulate
from cbct_correction.image.grid import VoxelGrid
from cbct_correction.image.orientation import axial
from cbct_correction.image.scan import Scan
from cbct_correction.io.checksums import fingerprint
from cbct_correction.io.record import Record
from cbct_correction.options.measuring import MeasureOptions, Tolerances
from cbct_correction.progress import Progress, part_of, silent
from cbct_correction.registration.rigid import register_rigid

PointSource = RoiSource | Sequence[float] | np.ndarray


@dataclass(frozen=True)
class LoadedScans:
    """All that measuring needs of its images, which can then be freed."""

    scans: dict[str, Scan]
    records: list[Record]
    reference: Scan | None
    reference_grid: VoxelGrid | None
    """The reference's grid as its file stores it, on which a segmentation may lie."""
    reference_fingerprint: str
    uncertainty: Scan | None
    """The error that the network expects in the last scan."""

    @classmethod
    def of(
        cls,
        images: Mapping[str, sitk.Image],
        reference: sitk.Image | None = None,
        uncertainty: sitk.Image | None = None,
    ) -> Self:
        if not images:
            raise CBCTError("There is no image to measure.")
        scans = {name: _scan(name, image) for name, image in images.items()}
        records = [Record.of(image) or Record() for image in images.values()]
        errors = None if uncertainty is None else _uncertainty(uncertainty, list(scans.values())[-1])
        if reference is None:
            return cls(scans, records, None, None, "", errors)
        ct, guided = _scan("the reference", reference), any(record.guide for record in records)
        return cls(scans, records, ct, VoxelGrid.of(reference), fingerprint(reference) if guided else "", errors)


@dataclass(frozen=True)
class Measured:
    """A measurement with what its report needs."""

    study: Study
    table: Measurement
    records: list[Record]
    line_mm: np.ndarray | None
    onto_scan: np.ndarray
    """The matrix by which the reference was moved."""


def measure(
    images: sitk.Image | Sequence[sitk.Image] | Mapping[str, sitk.Image],
    reference: sitk.Image | None = None,
    mask: RoiSource | None = None,
    rois: RoiSource | Sequence[RoiSource] = (),
    *,
    auto_rois: bool = False,
    cnr: Sequence[tuple[str, str]] = (),
    register: bool = False,
    options: MeasureOptions | None = None,
    tolerances: Tolerances | None = None,
    depth_point: PointSource | None = None,
    density_table: DensityTable | str | Path | None = None,
) -> Measurement:
    """Measures the image quality of a CBCT and of its corrections, all on the same voxels.

    Args:
        images: The CBCT, then any corrections of it. A mapping gives them names.
        reference: The planning CT to compare with.
        mask: Where to compare, in place of the body. It is given like one of `rois`.
        rois: `Roi`s, label images, ROI files, or names of bundled templates such as "catphan504".
        auto_rois: Also place ROIs in uniform fat and muscle.
        cnr: Pairs of ROI names or tissues, foreground first. The default is muscle against fat.
        register: Align the reference rigidly to the CBCT first.
        options: Which voxels are compared, and which CT guided a guided correction.
        tolerances: What passes.
        depth_point: Adds the water-equivalent depth to an LPS position in mm, or to the middle of an ROI.
        density_table: The clinic's calibration for that depth, or its CSV file.

    Returns:
        Every figure of every image, with verdicts and notes.

    Raises:
        CBCTError: If an image is not in HU, a file cannot be used, or the reference is plainly not aligned.

    Example:
        >>> before, after = measure([cbct, corrected], reference=ct)["mae"]
    """
    if isinstance(images, sitk.Image | str | Path):
        images = [images]
    if not isinstance(images, Mapping):
        images = {f"Image {number}": image for number, image in enumerate(images, 1)}
    sources = [rois] if isinstance(rois, RoiSource) else rois
    arguments = mask, sources, auto_rois, cnr, register, options, tolerances, depth_point, density_table
    return run_measurement(LoadedScans.of(images, reference), *arguments).table


def run_measurement(
    loaded: LoadedScans,
    mask: RoiSource | None = None,
    rois: Sequence[RoiSource] = (),
    auto_rois: bool = False,
    cnr: Sequence[tuple[str, str]] = (),
    register: bool = False,
    options: MeasureOptions | None = None,
    tolerances: Tolerances | None = None,
    depth_point: PointSource | None = None,
    density_table: DensityTable | str | Path | None = None,
    frames: Frames | None = None,
    progress: Progress = silent,
    anonymous: bool = False,
) -> Measured:
    """`measure`, for commands. With `anonymous`, nothing is named after its file."""
    if density_table and depth_point is None:
        raise CBCTError("A density table is for the water-equivalent depth, so it needs a depth point.")
    densities, options, frames = as_table(density_table), options or MeasureOptions(), frames or Frames()
    densities = replace(densities, name="the given table") if anonymous and density_table else densities
    first, frames = next(iter(loaded.scans.values())), replace(frames, reference=loaded.reference_grid)
    if register and loaded.reference:
        progress(0, "Registering the reference")
        motion = register_rigid(first, loaded.reference.moved(frames.onto_scan))
        frames = replace(frames, onto_scan=motion @ frames.onto_scan)
    moved = loaded.reference and loaded.reference.moved(frames.onto_scan)

    masks = Markups() if mask is None else read_rois(mask, first, options.roi_size_mm, frames)
    if mask is not None and not masks.rois:
        raise CBCTError("The mask is a line, which encloses no volume.")
    found = [read_rois(source, first, options.roi_size_mm, frames, anonymous) for source in rois]
    point_mm = None if depth_point is None else _point(depth_point, first, options.roi_size_mm, frames)
    study = Study(loaded.scans, moved, masks.rois, options, part_of(progress, 0.3, 0.6))
    study.notes += ["The reference was registered rigidly to the scan."] * bool(register and moved)
    study.notes += [note for markups in (masks, *found) for note in markups.notes]
    study.uncertainty = loaded.uncertainty
    study.read_records(loaded.records, lambda: loaded.reference_fingerprint)
    depths = None if point_mm is None else compare_depths(study, point_mm, densities, frames.patient_position)
    regions = [roi for markups in found for roi in markups.rois] + (study.automatic_rois() if auto_rois else [])
    table = tabulate(study, regions, cnr, tolerances or Tolerances(), depths, part_of(progress, 0.6, 1))
    line_mm = next((one.line_mm for one in found if one.line_mm is not None), None)
    return Measured(study, table, loaded.records, line_mm, frames.onto_scan)


def _scan(name: str, image: sitk.Image) -> Scan:
    """An image of whole numbers stays int16, which halves its memory, unless sums of its values could overflow."""
    try:
        scan = Scan.of(image)
    except CBCTError as error:
        raise CBCTError(f"Cannot measure {name}. {error}") from error
    compact = "integer" in image.GetPixelIDTypeAsString() and max(scan.hu.max(), -scan.hu.min()) < 16000
    return replace(scan, hu=scan.hu.astype(np.int16)) if compact else scan


def _uncertainty(image: sitk.Image, result: Scan) -> Scan:
    errors = Scan(sitk.GetArrayFromImage(slices := axial(image)), VoxelGrid.of(slices))
    if errors.hu.shape != result.hu.shape or errors.grid.offset_in(result.grid) is None or errors.hu.min() < -1:
        raise CBCTError("The uncertainty must be the map that the correction wrote with the last image.")
    return errors


def _point(source: PointSource, scan: Scan, size_mm: float, frames: Frames) -> np.ndarray:
    if not isinstance(source, RoiSource):
        return as_point(source)
    rois = [roi for roi in read_rois(source, scan, size_mm, frames).rois if not roi.is_empty]
    if len(rois) != 1:
        raise CBCTError(f"The depth needs one point or ROI, and its file holds {len(rois)}.")
    return rois[0].grid.positions(np.argwhere(rois[0].mask).mean(0))
