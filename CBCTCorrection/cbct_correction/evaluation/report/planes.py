"""Pictures of volumes in an axial, a coronal and a sagittal plane."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import ListedColormap

from cbct_correction.evaluation.report.figures import WIDTH_INCHES, as_url, new_figure
from cbct_correction.evaluation.rois.roi import Roi, covered_by
from cbct_correction.evaluation.study import Study
from cbct_correction.image.body import body_of
from cbct_correction.image.grid import VoxelGrid, affine, bounding_box, resample
from cbct_correction.image.points import middle_of
from cbct_correction.image.scan import Scan

SOFT_TISSUE_HU = (-160, 240)
ROI_COLOUR, BORROWED_COLOUR = "#ffd60a", "#00a2ff"

_MARGIN_MM = 12
_MAX_PIXELS = 700
_SIDES = (("R", "A"), ("R", "S"), ("A", "S"))

Cuts = Sequence[np.ndarray]


class Planes:
    """Three planes that show all of the body, through the middle of a study or the slice that crosses most ROIs."""

    def __init__(self, study: Study, rois: Sequence[Roi], planning_ct: Scan | None) -> None:
        view, crossed = _whole_body(study, planning_ct), np.zeros(study.grid.shape[0])
        for box, inside in (roi.on(study.grid) for roi in rois):
            crossed[box[0]] += inside.any((1, 2))
        centre, most = middle_of(study.mask), np.flatnonzero(crossed == crossed.max())
        centre[0] = most[np.abs(most - centre[0]).argmin()]
        centre = view.indices(study.grid.positions(centre)).round().clip(0, np.subtract(view.shape, 1)).astype(int)
        boxes = (
            (slice(None),) * axis + (slice(at, at + 1),) + (slice(None),) * (2 - axis) for axis, at in enumerate(centre)
        )
        self._grids, self._spacing_mm = list(map(view.cropped, boxes)), view.spacing_mm
        self._rois = [covered_by(rois, grid).squeeze(axis) for axis, grid in enumerate(self._grids)]

    def of(self, values: np.ndarray, grid: VoxelGrid) -> Cuts:
        """A mask by nearest neighbour, and numbers linearly with NaN beyond `grid`."""
        return [resample(values, grid, plane).squeeze(axis) for axis, plane in enumerate(self._grids)]

    def draw(
        self, cuts: Cuts, colours: str = "", range_hu: tuple[float, float] = (0, 1), rois: bool = False, tint: Cuts = ()
    ) -> str:
        """With no `colours`, the cuts are RGB. The masks `tint` mark borrowed tissue."""
        length_mm, height_mm, width_mm = self._spacing_mm * (len(cuts[1]), *cuts[0].shape[:2])
        side_mm = min(width_mm * height_mm / (2 * length_mm), 0.8 * width_mm)  # for two planes, each half as high
        figure = new_figure(np.clip(0.9 * WIDTH_INCHES * height_mm / (width_mm + side_mm), 2, 4))
        figure.set_facecolor("black")
        panels = figure.subplot_mosaic("01;02", width_ratios=(width_mm, side_mm))
        scale = colormaps[colours or "gray"].with_extremes(bad="black")
        for axis, (panel, cut) in enumerate(zip(panels.values(), cuts, strict=True)):
            shape = {"aspect": np.divide(*np.delete(self._spacing_mm, axis)), "origin": "lower" if axis else "upper"}
            shown = panel.imshow(cut, scale, vmin=range_hu[0], vmax=range_hu[1], interpolation="hanning", **shape)
            if tint:
                panel.imshow(np.where(tint[axis], 1, np.nan), ListedColormap([BORROWED_COLOUR]), alpha=0.35, **shape)
            if rois and self._rois[axis].any() and min(cut.shape) > 1:
                panel.contour(self._rois[axis], [0.5], colors=ROI_COLOUR, linewidths=0.8)
            for letter, place, side in zip(_SIDES[axis], ((0, 0.5), (0.5, 1)), ("center", "top"), strict=True):
                panel.text(*place, letter, color="white", fontsize=9, va=side, transform=panel.transAxes)
            panel.set_axis_off()
        if colours:
            bar = figure.colorbar(shown, ax=list(panels.values()), pad=0.01, aspect=30, shrink=0.9).ax
            bar.tick_params(labelsize=8, colors="white")
            bar.set_title("HU", color="white", fontsize=8)
        return as_url(figure)


def _whole_body(study: Study, planning_ct: Scan | None) -> VoxelGrid:
    """Along the CBCT's axes: as long as the body in the images, and as wide as it is in the planning CT as well."""
    ends = np.concatenate([study.grid.indices(_body_corners(scan)) for scan in study.scans])
    low, high = ends.min(0), ends.max(0)
    if planning_ct:
        first, last = (
            np.sort(planning_ct.grid.indices(study.grid.positions(np.array([low, high])))[:, 0]).clip(0).astype(int)
        )
        slab = planning_ct.cropped((slice(first, last + 1), slice(None), slice(None)))
        beside = study.grid.indices(_body_corners(slab))
        low[1:], high[1:] = np.minimum(low, beside.min(0))[1:], np.maximum(high, beside.max(0))[1:]
    margin = np.array([0, _MARGIN_MM, _MARGIN_MM]) / study.grid.spacing_mm
    low, high = np.round(low - margin), np.round(high + margin)
    steps = np.maximum(np.ceil((high - low) / _MAX_PIXELS), 1)
    shape = ((high - low) // steps).astype(int) + 1
    return VoxelGrid(tuple(shape.tolist()), study.grid.to_world @ affine(np.diag(steps[::-1]), low[::-1]))


def _body_corners(scan: Scan) -> np.ndarray:
    coarse = scan.cropped((slice(None), slice(None, None, 3), slice(None, None, 3)))
    body = body_of(coarse)
    return coarse.grid.cropped(bounding_box(body) if body.any() else (slice(None),) * 3).corners()
