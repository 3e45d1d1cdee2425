"""Dose-volume histograms and trends. They hold no names: those are HTML text, which any font can show."""

from collections.abc import Mapping, Sequence
from datetime import date

import numpy as np
from matplotlib.colors import to_hex, to_rgb
from matplotlib.dates import DateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cbct_correction.dose.dvh import VOLUME_PERCENT
from cbct_correction.dose.results import Histograms, StructureResult, Trend
from cbct_correction.evaluation.report.figures import new_figure

_LIGHTEST = 0.62
_CROSSED = "#c62828"


def on_paper(colour: str) -> str:
    """A structure's colour, darkened if need be. Planners choose theirs for a black screen."""
    rgb = np.array(to_rgb(colour))
    return to_hex(tuple(rgb * min(1, _LIGHTEST / max(rgb @ (0.3, 0.59, 0.11), 1e-6))))


def histogram_chart(histograms: Mapping[str, Histograms], structures: Mapping[str, StructureResult]) -> Figure:
    figure = new_figure(2.5)
    panel = figure.subplots()
    for name, curves in histograms.items():
        if structures[name]["kind"] != "other":
            for curve, style in ((curves["planned"], "--"), (curves["today"], "-")):
                if curve:
                    colour = on_paper(structures[name]["colour"])
                    panel.plot([0, *curve], [100, *VOLUME_PERCENT], style, color=colour, linewidth=1.1)
    panel.set(xlabel="Dose for the whole course (Gy)", ylabel="Volume (%)", xlim=(0, None), ylim=(0, 102))
    panel.grid(alpha=0.3)
    return figure


def trend_chart(trend: Trend, dates: Sequence[str | None], colours: Mapping[str, str]) -> Figure:
    """Against the date, or else the scan's number. Beyond an action level the chart is red."""
    figure = Figure(figsize=(3.0, 1.75), layout="constrained")
    panel = figure.subplots()
    dated = all(dates) and len(set(dates)) > 1
    places = np.array([date.fromisoformat(day or "") for day in dates]) if dated else np.arange(len(dates)) + 1
    for name, values in trend["series"].items():
        panel.plot(places, np.array(values, float), "o-", color=colours[name], markersize=3, linewidth=1.1)
    levels = [level for level in (trend["low"], trend["high"]) if level is not None]
    unchanged = 100 if trend["name"].startswith("Gamma") else 0
    low, high = min(*panel.dataLim.intervaly, *levels, unchanged), max(*panel.dataLim.intervaly, *levels, unchanged)
    limits = (low - 0.15 * (high - low) - 0.01, high + 0.15 * (high - low) + 0.01)
    panel.axhline(unchanged, color="#59626b", linewidth=0.6, zorder=1)
    for level, end in zip((trend["low"], trend["high"]), limits, strict=True):
        if level is not None:
            panel.axhspan(level, end, color=_CROSSED, alpha=0.12, linewidth=0)
    panel.set_ylim(limits)
    if dated:
        locator = MaxNLocator(3, integer=True, steps=(1, 1.4, 2, 2.8, 3, 7), min_n_ticks=1)  # of days
        panel.xaxis.set(major_locator=locator, major_formatter=DateFormatter("%d %b"))
    else:
        panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        panel.set_xlim(0.5, len(dates) + 0.5)
        panel.set_xlabel("Scan", fontsize=8)
    panel.tick_params(labelsize=8)
    panel.grid(alpha=0.3)
    return figure
