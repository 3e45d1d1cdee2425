"""From images and files to a measurement."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from cbct_correction.errors import CBCTError
from cbct_correction.evaluation.depth.comparison import compare_depths
from cbct_correction.evaluation.depth.density_table import DensityTable
from cbct_correction.evaluation.depth.rays import as_point, as_table
from cbct_correction.evaluation.rois.labels import label_rois
from cbct_correction.evaluation.rois.markups import Markups
from cbct_correction.evaluation.rois.reading import Frames, read_rois
from cbct_correction.evaluation.rois.roi import Roi
from cbct_correction.evaluation.study import Study
from cbct_correction.evaluation.table import Measurement
from cbct_correction.evaluation.tabulate import tabulate
from cbct_correction.image.grid import VoxelGrid
from cbct_correction.image.scan import Scan
from cbct_correction.io.checksums import fingerprint
from cbct_correction.io.record import Record
from cbct_correction.options.measuring import MeasureOptions, Tolerances
from cbct_correction.progress import Progress, silent
from cbct_correction.registration.rigid import register_rigid

RoiSource = Roi | sitk.Image | str | Path
PointSource = RoiSource | Sequence[float] | np.ndarray


@dataclass(frozen=True)
class Measured:
    """A measurement with what its report needs."""

    study: Study
    rois: list[Roi]
    line_mm: np.ndarray | None
    table: Measurement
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
    """Measures a CBCT, and any corrections of it that follow it in `images`.

    `mask` and `rois` take label images, files and the names of bundled templates. A `reference` that is plainly
    not aligned raises `CBCTError`; `register` aligns it rigidly first. `depth_point` adds the water-equivalent
    depth to an LPS position in mm, or to the middle of an ROI. A guided correction is judged against the reference
    only with `MeasureOptions(guided_by="another-ct")`.

    Example::

        before, after = measure([cbct, corrected], reference=ct)["mae"]
    """
    if isinstance(images, sitk.Image | str | Path):
        images = [images]
    if not isinstance(images, Mapping):
        images = {f"Image {number}": image for number, image in enumerate(images, 1)}
    sources = [rois] if isinstance(rois, RoiSource) else rois
    arguments = (images, reference, mask, sources, auto_rois, cnr, register, options, tolerances)
    return run_measurement(*arguments, depth_point=depth_point, density_table=density_table).table


def run_measurement(
    images: Mapping[str, sitk.Image],
    reference: sitk.Image | None = None,
    mask: RoiSource | None = None,
    rois: Sequence[RoiSource] = (),
    auto_rois: bool = False,
    cnr: Sequence[tuple[str, str]] = (),
    register: bool = False,
    options: MeasureOptions | None = None,
    tolerances: Tolerances | None = None,
    frames: Frames | None = None,
    progress: Progress = silent,
    depth_point: PointSource | None = None,
    density_table: DensityTable | str | Path | None = None,
) -> Measured:
    if not images:
        raise CBCTError("There is no image to measure.")
    if density_table and depth_point is None:
        raise CBCTError("A density table is for the water-equivalent depth, so it needs a depth point.")
    densities = as_table(density_table)
    options, frames, notes = options or MeasureOptions(), frames or Frames(), []
    scans = {name: Scan.of(image) for name, image in images.items()}
    first, moved = next(iter(scans.values())), None
    if reference is not None:
        stored = Scan.of(reference)
        if register:
            progress(0, "Registering the reference")
            frames = replace(frames, onto_scan=register_rigid(first, stored.moved(frames.onto_scan)) @ frames.onto_scan)
            notes.append("The reference was registered rigidly to the scan.")
        frames, moved = replace(frames, reference=VoxelGrid.of(reference)), stored.moved(frames.onto_scan)

    progress(0.3, "Measuring")
    masks = [] if mask is None else _markups(mask, first, options, frames).rois
    if mask is not None and not masks:
        raise CBCTError("The mask is a line, which encloses no volume.")
    found = [_markups(source, first, options, frames) for source in rois]
    point_mm = None if depth_point is None else _point(depth_point, first, options, frames)
    study = Study(scans, moved, masks, options)
    study.notes += notes
    study.mark_guided(
        [(Record.of(image) or Record()).guide for image in images.values()],
        lambda: "" if reference is None else fingerprint(reference),
    )
    depths = None if point_mm is None else compare_depths(study, point_mm, densities, frames.patient_position)
    regions = [roi for markups in found for roi in markups.rois]
    if auto_rois:
        regions += study.automatic_rois()
    table = tabulate(study, {roi: study.statistics(roi) for roi in regions}, cnr, tolerances or Tolerances(), depths)
    line_mm = next((one.line_mm for one in found if one.line_mm is not None), None)
    return Measured(study, regions, line_mm, table, frames.onto_scan)


def _point(source: PointSource, scan: Scan, options: MeasureOptions, frames: Frames) -> np.ndarray:
    if not isinstance(source, RoiSource):
        return as_point(source)
    rois = [roi for roi in _markups(source, scan, options, frames).rois if not roi.is_empty]
    if len(rois) != 1:
        raise CBCTError(f"The depth needs one point or ROI, and its file holds {len(rois)}.")
    return rois[0].grid.positions(np.argwhere(rois[0].mask).mean(0))


def _markups(source: RoiSource, scan: Scan, options: MeasureOptions, frames: Frames) -> Markups:
    if isinstance(source, Roi):
        return Markups([source])
    if isinstance(source, sitk.Image):
        rois = label_rois(source, "Label")
        return Markups([frames.by_grid(roi, scan.grid) for roi in rois])
    return read_rois(source, scan, options.roi_size_mm, frames)
