"""Plots for reports, as data URLs. They hold no names: those are HTML text, which any font can show."""

import base64
from collections.abc import Sequence
from io import BytesIO

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cbct_correction.evaluation.curves import Curves
from cbct_correction.evaluation.depth.comparison import Depths
from cbct_correction.evaluation.summary import Calibration

WIDTH_INCHES = 9.0


def new_figure(height_inches: float) -> Figure:
    """As wide as a report's page."""
    return Figure(figsize=(WIDTH_INCHES, height_inches), layout="constrained")


def as_url(figure: Figure) -> str:
    picture = BytesIO()
    figure.savefig(picture, format="png", dpi=130, pil_kwargs={"compress_level": 3})
    return "data:image/png;base64," + base64.b64encode(picture.getvalue()).decode()


def chart(curves: Curves, colours: Sequence[str], x_label: str, y_label: str) -> str:
    panel = (figure := new_figure(2.7)).subplots()
    for curve, colour in zip(curves[1], colours, strict=True):
        panel.plot(curves[0], curve, color=colour, linewidth=1.2)
    panel.set(xlabel=x_label, ylabel=y_label, xmargin=0)
    panel.grid(alpha=0.3)
    return as_url(figure)


def calibration_chart(calibration: Calibration, colours: Sequence[str]) -> str:
    """Measured against expected HU, and beside it their difference, which shows what the first is too coarse for."""
    expected = np.array(calibration["expected_hu"])
    ends, figure = np.array([expected.min(), expected.max()]), new_figure(3.8)
    columns = list(zip(calibration["measured_hu"], calibration["slope"], calibration["intercept_hu"], strict=True))
    for less, (panel, label) in enumerate(zip(figure.subplots(1, 2), ("Measured", "Measured - expected"), strict=True)):
        panel.plot(ends, ends - less * ends, color="grey", linestyle=":")
        for (measured, slope, intercept), colour in zip(columns, colours, strict=True):
            panel.plot(expected, np.array(measured, float) - less * expected, "o", color=colour, markersize=4)
            if slope is not None and intercept is not None:
                line = f"{slope:.3f} \N{MULTIPLICATION SIGN} expected {intercept:+.1f} HU"
                panel.plot(ends, (slope - less) * ends + intercept, color=colour, linewidth=1.2, label=line)
        panel.set(xlabel="Expected (HU)", ylabel=f"{label} (HU)")
        panel.grid(alpha=0.3)
    figure.axes[0].legend(fontsize=9)
    return as_url(figure)


def polar_depths(depths: Depths, colours: Sequence[str], has_reference: bool) -> str:
    """As seen from the foot of the couch, with gantry 0 at the top. A line has a gap where tissue is missing."""
    figure, closed = new_figure(4.2), np.column_stack([depths.mm, depths.mm[:, 0]])
    plots = {"Depth (mm of water)": closed} | (
        {"Less the reference (mm)": closed - closed[-1]} if has_reference else {}
    )
    for number, (title, curves) in enumerate(plots.items(), 1):
        panel = figure.add_subplot(1, len(plots), number, polar=True, theta_offset=np.pi / 2, theta_direction=-1)
        for curve, colour in zip(curves, colours, strict=True):
            panel.plot(np.radians(np.arange(len(curve))), curve, color=colour, linewidth=1.2)
        reach = 1.1 * np.abs(np.nan_to_num(curves)).max(initial=4)
        panel.set_ylim(0 if curves is closed else -1.4 * reach, reach)
        panel.yaxis.set_major_locator(MaxNLocator(5))
        panel.set_title(title, fontsize=10)
        panel.tick_params(labelsize=8)
        panel.grid(alpha=0.3)
    return as_url(figure)
