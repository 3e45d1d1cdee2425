"""Writes a study's report: one self-contained HTML file, and its figures as CSV."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import numpy as np
from jinja2 import Environment, StrictUndefined

from cbct_correction import __version__
from cbct_correction.errors import CBCTError
from cbct_correction.io.atomic import replacing
from cbct_correction.io.tables import write_csv
from cbct_correction.training.crossval import figures
from cbct_correction.training.crossval.cohort import case_name
from cbct_correction.training.crossval.design import REPORT
from cbct_correction.training.crossval.method_fitter import MethodFitter
from cbct_correction.training.crossval.methods import REFERENCE, TRAINED
from cbct_correction.training.crossval.outcome import Outcome
from cbct_correction.training.crossval.significance import FEWEST_PATIENTS, contrasts, kruskal_wallis
from cbct_correction.training.run.files import read_history

_TESTED = ("me", "mae", "psnr", "ssim", "ncc", "snu", "error")
_PLOTTED = ("mae", "psnr", "ssim", "ncc", "snu", "error")

Lines = Iterator[Sequence[object]]


def write_report(outcome: Outcome, fitter: MethodFitter, problems: Sequence[str]) -> None:
    metrics, names = list(outcome.metrics.values()), outcome.names
    tested = [metric for metric in metrics if metric.kind in _TESTED]
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters["p"] = lambda p: "n/a" if math.isnan(p) else "<0.001" if p < 0.001 else f"{p:.3f}"
    html = environment.from_string(Path(__file__).with_name(REPORT).read_text("utf-8")).render(
        outcome=outcome,
        names=names,
        metrics=metrics,
        problems=problems,
        colours=figures.palette(len(names)),
        tests=[(metric, kruskal_wallis(metric.values), contrasts(metric.values)) for metric in tested],
        fewest_patients=FEWEST_PATIENTS,
        boxes=figures.box_plots([metric for metric in metrics if metric.kind in _PLOTTED][:12], names),
        width=figures.against_width(outcome.widths_mm, outcome.metrics["mae"], names),
        curves=list(_curves(outcome, fitter.run)),
        version=__version__,
        made=datetime.now().strftime("%Y-%m-%d %H:%M"),
    )
    with replacing(fitter.run / REPORT) as draft:
        draft.write_text(html, encoding="utf-8", errors="replace")
    for name, lines in (
        ("scores", _scores(outcome, fitter)),
        ("summary", _summary(outcome)),
        ("tests", _tests(outcome)),
    ):
        cells = (["" if isinstance(cell, float) and math.isnan(cell) else cell for cell in line] for line in lines)
        write_csv(cells, fitter.run / f"{name}.csv")


def _curves(outcome: Outcome, run: Path) -> Iterator[tuple[str, int, str]]:
    """Users may have cleared a fold's training away, or saved its history from a spreadsheet."""
    for method, colour in zip(outcome.methods, figures.palette(len(outcome.names))[1:], strict=True):
        histories = []
        for fold in outcome.design.folds if method.kind == TRAINED else ():
            with suppress(CBCTError):
                history = read_history(outcome.design.training_folder(run, fold, method))
                if history.get("step", [0])[-1] == method.settings["steps"]:
                    histories.append(history)
        if histories:
            yield method.name, len(histories), figures.convergence(histories, colour)


def _scores(outcome: Outcome, fitter: MethodFitter) -> Lines:
    yield ("case", "patient", "fold", "width_mm", "in_report", "method", *outcome.keys)
    rows = sorted((case_name(fitter.library.entries[place], fitter.pairs), place) for place in outcome.scores)
    for name, place in rows:
        member, found = outcome.design.members[place], outcome.scores[place]
        facts = (name, member.patient, member.fold, member.width_mm, "yes" if place in outcome.places else "no")
        for method in filter(found.__contains__, (*outcome.names, REFERENCE)):
            yield (*facts, method, *(found[method].get(key, "") for key in outcome.keys))


def _summary(outcome: Outcome) -> Lines:
    yield ("metric", "method", "patients", "mean", "sd", "median", "iqr")
    for key, metric in outcome.metrics.items():
        for name, values in zip([*outcome.names, REFERENCE], [*metric.values, metric.reference], strict=True):
            if values is not None:
                lower, median, upper = np.percentile(values, (25, 50, 75)).tolist()
                sd = float(values.std(ddof=1)) if len(values) > 1 else math.nan
                yield (key, name, len(values), float(values.mean()), sd, median, upper - lower)


def _tests(outcome: Outcome) -> Lines:
    tests = ("t_p", "t_p_holm", "kruskal_wallis_p", "dunn_p", "dunn_p_holm")
    yield ("metric", "first", "second", "patients", "second_less_first", "ci95_low", "ci95_high", *tests)
    for key, metric in outcome.metrics.items():
        overall = kruskal_wallis(metric.values)
        for one in contrasts(metric.values):
            facts = (key, outcome.names[one.first], outcome.names[one.second], metric.values.shape[1])
            yield (*facts, one.difference, *one.interval, one.t_p, one.t_holm, overall, one.dunn_p, one.dunn_holm)
