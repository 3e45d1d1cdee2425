"""The report's pictures, as data URLs. They hold no names: those are HTML text, which any font can show."""

import base64
from collections.abc import Sequence
from io import BytesIO

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cbct_correction.evaluation.curves import Curves, middle
from cbct_correction.evaluation.depth.comparison import Depths
from cbct_correction.evaluation.rois.roi import Roi
from cbct_correction.evaluation.study import Study
from cbct_correction.image.grid import Box, bounding_box

_WIDTH_INCHES = 9.0
_SIDES = (("Axial", "R", "A"), ("Coronal", "R", "S"), ("Sagittal", "A", "S"))


class Planes:
    """Three planes through the middle of a study, or through the slice that crosses most ROIs."""

    def __init__(self, study: Study, rois: Sequence[Roi]) -> None:
        self._spacing_mm = study.grid.spacing_mm
        self._box: Box = bounding_box(study.mask if study.mask.any() else ~study.mask, 8)
        self._outlines, crossed = np.zeros(study.mask.shape, bool), np.zeros(len(study.mask))
        for box, inside in (roi.on(study.grid) for roi in rois):
            self._outlines[box] |= inside
            crossed[box[0]] += inside.any((1, 2))
        self._centre = middle(study)
        most = np.flatnonzero(crossed == crossed.max())
        self._centre[0] = most[np.abs(most - self._centre[0]).argmin()]

    def grey(self, hu: np.ndarray, window_hu: tuple[float, float]) -> str:
        return self._draw(hu, "gray", window_hu, outline="#ffd60a")

    def diverging(self, hu: np.ndarray, mask: np.ndarray, limit_hu: float) -> str:
        return self._draw(np.where(mask, hu, np.nan), "RdBu_r", (-limit_hu, limit_hu))

    def _cuts(self, volume: np.ndarray) -> list[np.ndarray]:
        (k, j, i), (ks, js, is_) = self._centre, self._box
        return [volume[k, js, is_], volume[ks, j, is_][::-1], volume[ks, js, i][::-1]]

    def _draw(self, volume: np.ndarray, colours: str, window_hu: tuple[float, float], outline: str = "") -> str:
        cuts, pixels_mm = self._cuts(volume), [np.delete(self._spacing_mm, axis) for axis in range(3)]
        heights, widths = np.array([cut.shape * mm for cut, mm in zip(cuts, pixels_mm, strict=True)]).T
        height_inches = np.clip(0.87 * _WIDTH_INCHES * heights.max() / widths.sum(), 1.2, 3.2) + 0.3
        figure = Figure(figsize=(_WIDTH_INCHES, height_inches), layout="constrained")
        panels = figure.subplots(1, 3, width_ratios=widths)
        scale = colormaps[colours].with_extremes(bad="#c8ccd0")
        for panel, cut, rois, mm, sides in zip(
            panels, cuts, self._cuts(self._outlines), pixels_mm, _SIDES, strict=True
        ):
            shown = panel.imshow(cut, scale, vmin=window_hu[0], vmax=window_hu[1], aspect=mm[0] / mm[1])
            if outline and rois.any() and min(rois.shape) > 1:
                panel.contour(rois, [0.5], colors=outline, linewidths=0.8)
            panel.set_title(sides[0], fontsize=9, pad=3)
            for letter, place in zip(sides[1:], ((0.01, 0.48), (0.48, 0.93)), strict=True):
                panel.text(*place, letter, color="#19a34a", fontsize=8, weight="bold", transform=panel.transAxes)
            panel.set_axis_off()
        figure.colorbar(shown, ax=panels, label="HU", pad=0.01, extend="both").ax.tick_params(labelsize=8)
        return as_url(figure)


def chart(curves: Curves, colours: Sequence[str], x_label: str, y_label: str) -> str:
    figure = Figure(figsize=(_WIDTH_INCHES, 2.7), layout="constrained")
    panel = figure.subplots()
    for curve, colour in zip(curves[1], colours, strict=True):
        panel.plot(curves[0], curve, color=colour, linewidth=1.2)
    panel.set(xlabel=x_label, ylabel=y_label)
    panel.margins(x=0)
    panel.grid(alpha=0.3)
    return as_url(figure)


def polar_depths(depths: Depths, colours: Sequence[str], has_reference: bool) -> str:
    """As seen from the foot of the couch, with gantry 0 at the top. A line has a gap where tissue is missing."""
    figure = Figure(figsize=(_WIDTH_INCHES, 4.2), layout="constrained")
    angles = np.radians(np.arange(361))
    closed = np.column_stack([depths.mm, depths.mm[:, 0]])
    plots = {"Depth (mm of water)": closed}
    if has_reference:
        plots["Less the reference (mm)"] = closed - closed[-1]
    for number, (title, curves) in enumerate(plots.items(), 1):
        panel = figure.add_subplot(1, len(plots), number, polar=True, theta_offset=np.pi / 2, theta_direction=-1)
        for curve, colour in zip(curves, colours, strict=True):
            panel.plot(angles, curve, color=colour, linewidth=1.2)
        reach = 1.1 * np.abs(np.nan_to_num(curves)).max(initial=4)
        panel.set_ylim(0 if curves is closed else -1.4 * reach, reach)
        panel.yaxis.set_major_locator(MaxNLocator(5))
        panel.set_title(title, fontsize=10)
        panel.tick_params(labelsize=8)
        panel.grid(alpha=0.3)
    return as_url(figure)


def as_url(figure: Figure) -> str:
    picture = BytesIO()
    figure.savefig(picture, format="png", dpi=130)
    return "data:image/png;base64," + base64.b64encode(picture.getvalue()).decode()
