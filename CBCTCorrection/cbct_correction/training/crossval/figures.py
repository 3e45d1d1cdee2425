"""The report's plots, as data URLs."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex

from cbct_correction.evaluation.report.figures import as_url, new_figure
from cbct_correction.training.crossval.patient_scores import PatientMetric
from cbct_correction.training.run.files import VALIDATION_MAE, VALIDATION_SSIM

_MARKERS = "osD^vP*X"


def palette(count: int) -> list[str]:
    """Grey for the uncorrected scan."""
    colours = [to_hex(colormaps["tab10"](index)) for index in (0, 1, 2, 3, 4, 5, 6, 8, 9)]
    return ["#7f7f7f", *(colours[index % len(colours)] for index in range(count - 1))]


def box_plots(metrics: Sequence[PatientMetric], names: Sequence[str]) -> str:
    rows = math.ceil(len(metrics) / 2)
    figure = new_figure(rows * (0.9 + 0.28 * len(names)))
    for number, metric in enumerate(metrics, 1):
        panel = figure.add_subplot(rows, 2, number)
        for place, (values, colour) in enumerate(zip(metric.values, palette(len(names)), strict=True)):
            low, lower, median, upper, high = np.percentile(values, (0, 25, 50, 75, 100))
            panel.hlines(place, low, high, colour, linewidth=1)
            panel.barh(place, upper - lower, 0.6, lower, color=colour, alpha=0.35).patches[0].sticky_edges.x.clear()
            panel.vlines(median, place - 0.3, place + 0.3, "black")
            panel.plot(values, place + np.linspace(-0.15, 0.15, len(values)), ".", color=colour)
        panel.set_yticks(range(len(names)), _labels(names) if number % 2 else [""] * len(names), parse_math=False)
        panel.set_xlabel(metric.label.encode("ascii", "replace").decode(), parse_math=False)
        panel.invert_yaxis()
        panel.grid(axis="x", alpha=0.3)
    return as_url(figure)


def against_width(widths_mm: np.ndarray, mae: PatientMetric, names: Sequence[str]) -> str:
    figure = new_figure(3.6)
    panel, ends, points = figure.subplots(), np.array([widths_mm.min(), widths_mm.max()]), []
    for place, (values, colour) in enumerate(zip(mae.values, palette(len(names)), strict=True)):
        points += panel.plot(widths_mm, values, _MARKERS[place % len(_MARKERS)], color=colour, markersize=5)
        if len(widths_mm) > 2 and np.ptp(ends) > 1:
            panel.plot(ends, np.polyval(np.polyfit(widths_mm, values, 1), ends), color=colour, linewidth=1)
    panel.set(xlabel="Patient width (mm)", ylabel=mae.label, ylim=(0, None))
    panel.grid(alpha=0.3)
    for text in figure.legend(points, _labels(names), loc="outside right upper", frameon=False).get_texts():
        text.set_parse_math(False)
    return as_url(figure)


def convergence(histories: Sequence[dict[str, list[float]]], colour: str) -> str:
    """The mean and SD over the folds of one method."""
    steps = histories[0]["step"]
    losses = [name for name in histories[0] if name not in ("step", "discriminators", VALIDATION_MAE, VALIDATION_SSIM)]
    curves = {
        "Training loss": [np.sum([history[name] for name in losses], axis=0) for history in histories],
        "Validation MAE (HU)": [history[VALIDATION_MAE] for history in histories],
    }
    figure = new_figure(2.4)
    for panel, (label, folds) in zip(figure.subplots(1, 2), curves.items(), strict=True):
        mean, sd = np.mean(folds, axis=0), np.std(folds, axis=0, ddof=int(len(folds) > 1))
        panel.fill_between(steps, mean - sd, mean + sd, color=colour, alpha=0.25, linewidth=0)
        panel.plot(steps, mean, ".-", color=colour)
        panel.set(xlabel="Step", ylabel=label)
        panel.grid(alpha=0.3)
    return as_url(figure)


def _labels(names: Sequence[str]) -> list[str]:
    """A name that the plots' font or margin may not hold is given by its number in the table of methods."""
    return [name if name.isascii() and len(name) <= 28 else f"Method {number}" for number, name in enumerate(names)]
