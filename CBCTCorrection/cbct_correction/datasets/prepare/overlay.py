"""The picture by which a person judges a pair's registration."""

from io import BytesIO

import numpy as np
from matplotlib.figure import Figure

from cbct_correction.datasets.prepare.volumes import PairVolumes
from cbct_correction.image.masks import relative_density, tissue_density
from cbct_correction.image.points import middle_of
from cbct_correction.image.units import to_density

_WINDOW = (0.5, 1.5)
"""In densities over that of soft tissue, so that a dark CBCT is as bright as its CT."""
_SQUARE_MM = 35.0
_PANEL_INCHES = 4.2


def overlay_png(pair: PairVolumes) -> bytes:
    """An axial, a coronal and a sagittal cut through the body's middle, in colours and as a chequerboard."""
    spacing_mm, extent_mm = pair.grid.spacing_mm, pair.grid.spacing_mm * pair.mask.shape
    shares = np.minimum([extent_mm[1] / extent_mm[2], extent_mm[0] / extent_mm[2], extent_mm[0] / extent_mm[1]], 1)
    figure = Figure(
        figsize=(2 * _PANEL_INCHES, _PANEL_INCHES * shares.sum() + 0.5), facecolor="k", layout="constrained"
    )
    rows = figure.subplots(3, 2, height_ratios=shares.tolist())
    for axis, ((colours, squares), middle) in enumerate(zip(rows, middle_of(pair.mask), strict=True)):
        others = [other for other in range(3) if other != axis]
        cbct, ct = (hu.take(middle, axis).astype(np.float32) for hu in (pair.cbct, pair.ct))
        fov, mask = pair.fov.take(middle, axis), pair.mask.take(middle, axis)
        # Shading would tint the whole body, so it is taken out for the colours.
        own, other = (_grey(relative_density(hu[None], spacing_mm[[axis, *others]])[0]) for hu in (cbct, ct))
        own, other = np.where(fov, own, other / 2), np.where(fov, other, other / 2)
        down, across = (np.indices(cbct.shape).T * spacing_mm[others] // _SQUARE_MM).T
        greys = (_grey(to_density(hu) / tissue_density(hu)) for hu in (cbct, ct))
        chequered = np.where(fov & ((down + across) % 2 == 0), *greys)
        for panel, picture in ((colours, np.dstack([own, other, own])), (squares, np.dstack([chequered] * 3))):
            panel.imshow(picture, origin="lower" if axis else "upper", aspect=np.divide(*spacing_mm[others]))
            panel.set_axis_off()
        if mask.any() and min(mask.shape) > 1:
            squares.contour(mask, [0.5], colors="gold", linewidths=0.8)
    for panel, title in zip(rows[0], ("CBCT magenta, CT green", "Chequerboard and mask"), strict=True):
        panel.set_title(title, color="white", fontsize=16)
    figure.savefig(png := BytesIO(), format="png", dpi=110, bbox_inches="tight")
    return png.getvalue()


def _grey(density: np.ndarray) -> np.ndarray:
    return np.interp(density, _WINDOW, (0, 1))
