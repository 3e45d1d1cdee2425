"""Today's image in three planes through the target, with its contours, the dose and the dose's change."""

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cbct_correction.dose.baseline import Baseline
from cbct_correction.dose.fraction import Fraction
from cbct_correction.dose.gamma import CUTOFF
from cbct_correction.evaluation.report.figures import new_figure
from cbct_correction.evaluation.report.planes import BORROWED_COLOUR
from cbct_correction.image.grid import Box, bounding_box, resample

_WINDOW_HU = (-400, 400)
_HALF_LENGTH_MM = 160.0
_DIFFERENCE_SHARE = 0.1
"""Of the target's dose: the end of the scale of differences."""
_SIDES = (("Axial", "R", "A"), ("Coronal", "R", "S"), ("Sagittal", "A", "S"))


@rc_context({"hatch.color": BORROWED_COLOUR, "hatch.linewidth": 0.4})
def dose_planes(fraction: Fraction, baseline: Baseline, gy: np.ndarray | None, difference: np.ndarray | None) -> Figure:
    """Without a dose, one row of the image and its contours."""
    scan, planned, target_gy = fraction.placed.scan, baseline.planned, baseline.result["target_gy"] or 1.0
    boxes = _planes(fraction, baseline)
    sizes_mm = np.array([np.delete(scan.hu[box].shape * scan.grid.spacing_mm, axis) for axis, box in enumerate(boxes)])
    rows = 1 if gy is None else 2
    figure = new_figure(rows * float(np.clip(7.9 * sizes_mm[:, 0].max() / sizes_mm[:, 1].sum(), 1.2, 2.1)) + 0.35)
    panels = figure.subplots(rows, 3, width_ratios=sizes_mm[:, 1].tolist(), squeeze=False)
    washes = []
    for axis, (box, (height_mm, width_mm)) in enumerate(zip(boxes, sizes_mm, strict=True)):
        grid = scan.grid.cropped(box)
        # The front is at the top of an axial plane, and the head at the top of the others.
        place = {"extent": (0, width_mm, 0, height_mm), "origin": "lower" if axis else "upper"}
        outlines = [
            (one.mask(grid).squeeze(axis), np.divide(one.colour, 255), "-")
            for one in fraction.structures
            if one.kind in ("target", "organ", "body") and not one.is_empty
        ]
        outlines.append((baseline.calculation.ct.inside(grid).squeeze(axis), "white", ":"))
        borrowed = (fraction.placed.borrowed[box] & fraction.anatomy.body[box]).squeeze(axis)
        for panel in panels[:, axis]:
            panel.imshow(scan.hu[box].squeeze(axis), "gray", vmin=_WINDOW_HU[0], vmax=_WINDOW_HU[1], **place)
            if borrowed.any() and min(borrowed.shape) > 1:
                panel.contourf(borrowed, [0.5, 1.5], colors="none", hatches=["////"], **place)
            for mask, colour, style in outlines:
                if mask.any() and not mask.all() and min(mask.shape) > 1:
                    panel.contour(mask, [0.5], colors=[colour], linewidths=0.8, linestyles=style, **place)
            _label(panel, *_SIDES[axis][1:])
        panels[0, axis].set_title(_SIDES[axis][0], fontsize=9, pad=3)
        if planned and gy is not None and difference is not None:
            dose, change = (np.nan_to_num(resample(one, planned.grid, grid)).squeeze(axis) for one in (gy, difference))
            tissue, limit = fraction.anatomy.body[box].squeeze(axis), _DIFFERENCE_SHARE * target_gy
            shown, strength = tissue & (dose > CUTOFF * target_gy), (5 * abs(change) / limit).clip(0, 0.85) * tissue
            washes = [
                panels[0, axis].imshow(dose, "turbo", vmin=0, vmax=1.1 * target_gy, alpha=0.45 * shown, **place),
                panels[1, axis].imshow(change, "RdBu_r", vmin=-limit, vmax=limit, alpha=strength, **place),
            ]
    for wash, row, label in zip(washes, panels, ("Today (Gy)", "Less planned (Gy)"), strict=False):
        figure.colorbar(wash, ax=row, label=label, pad=0.01).ax.tick_params(labelsize=8)
    return figure


def _planes(fraction: Fraction, baseline: Baseline) -> list[Box]:
    """Through the target that is nearest to the isocentre, or else through the isocentre."""
    grid, isocentre_mm = fraction.placed.scan.grid, baseline.plan.beams[0].isocentre_mm
    targets = [one.bounds.mean(0) for one in fraction.structures if one.kind == "target" and not one.is_empty]
    point_mm = min(targets, key=lambda centre: np.linalg.norm(centre - isocentre_mm), default=isocentre_mm)
    centre = np.rint(grid.indices(point_mm)).astype(int).clip(0, np.array(grid.shape) - 1)
    reach = round(_HALF_LENGTH_MM / grid.spacing_mm[0])
    slices = slice(max(centre[0] - reach, 0), centre[0] + reach)
    box = (slices, *bounding_box(fraction.anatomy.body, round(15 / grid.spacing_mm[1]))[1:])
    return [(*box[:axis], slice(at, at + 1), *box[axis + 1 :]) for axis, at in enumerate(centre)]


def _label(panel: Axes, left: str, top: str) -> None:
    for letter, place in ((left, (0.01, 0.48)), (top, (0.48, 0.92))):
        panel.text(*place, letter, color="white", fontsize=8, weight="bold", transform=panel.transAxes)
    panel.set_axis_off()
