"""Volumes side by side."""

from collections.abc import Mapping
from pathlib import Path

import SimpleITK as sitk
from matplotlib.figure import Figure

from cbct_correction.image.orientation import axial
from cbct_correction.io.atomic import replacing

_WINDOW_HU = (-400, 400)


def save_comparison(images: Mapping[str, sitk.Image], path: Path) -> None:
    """Draws the middle axial and coronal slice of each titled volume, all in one window."""
    figure = Figure(figsize=(4 * len(images) + 1, 6.2), layout="constrained")
    axes = figure.subplots(2, len(images), squeeze=False, height_ratios=(2, 1))
    for (title, image), (top, bottom) in zip(images.items(), axes.T, strict=True):
        oriented = axial(image)
        hu, (x_mm, y_mm, z_mm) = sitk.GetArrayFromImage(oriented), oriented.GetSpacing()
        top.set_title(title, parse_math=False)
        for panel, plane, row_mm in ((top, hu[len(hu) // 2], y_mm), (bottom, hu[::-1, hu.shape[1] // 2], z_mm)):
            shown = panel.imshow(plane, cmap="gray", vmin=_WINDOW_HU[0], vmax=_WINDOW_HU[1], aspect=row_mm / x_mm)
            panel.set_axis_off()
    figure.colorbar(shown, ax=axes, label="HU", shrink=0.6)
    with replacing(path) as draft:
        figure.savefig(draft, dpi=100)
