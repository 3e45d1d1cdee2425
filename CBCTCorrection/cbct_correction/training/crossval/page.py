"""Writes a study's report: one self-contained HTML file, and its figures as CSV."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from scipy import stats

from cbct_correction.errors import CBCTError
from cbct_correction.evaluation.report.layout import ReportHeader, write_page
from cbct_correction.io.tables import write_csv
from cbct_correction.training.crossval import figures
from cbct_correction.training.crossval.design import REPORT
from cbct_correction.training.crossval.methods import REFERENCE, TRAINED
from cbct_correction.training.crossval.patient_scores import PatientScores
from cbct_correction.training.crossval.significance import FEWEST_PATIENTS, kruskal_wallis, pairwise_tests
from cbct_correction.training.run.files import read_history
from cbct_correction.training.run.folder import check_replaceable

_SIGNATURES = {
    REPORT: rb"<title>Cross-validation report<",
    "scores.csv": rb"\A\W*case,patient,fold,",
    "summary.csv": rb"\A\W*metric,method,patients,",
    "tests.csv": rb"\A\W*metric,first,second,",
}
_TESTED = ("me", "mae", "psnr", "ssim", "ncc", "snu", "error")
_PLOTTED = ("mae", "psnr", "ssim", "ncc", "snu", "error")

Lines = Iterator[Sequence[object]]


def check_report_files(run: Path) -> None:
    for name, signature in _SIGNATURES.items():
        check_replaceable(run / name, signature)


def write_report(scores: PatientScores, run: Path, problems: Sequence[str]) -> None:
    check_report_files(run)
    metrics, names = list(scores.metrics.values()), scores.names
    tested = [metric for metric in metrics if metric.kind in _TESTED]
    write_page(
        Path(__file__).with_name(REPORT),
        run / REPORT,
        ReportHeader(),
        scores=scores,
        names=names,
        metrics=metrics,
        problems=problems,
        colours=figures.palette(len(names)),
        tests=[(metric, kruskal_wallis(metric.values), pairwise_tests(metric.values)) for metric in tested],
        fewest_patients=FEWEST_PATIENTS,
        boxes=figures.box_plots([metric for metric in metrics if metric.kind in _PLOTTED][:12], names),
        width=figures.against_width(scores.widths_mm, scores.metrics["mae"], names),
        curves=list(_curves(scores, run)),
    )
    for name, lines in {"scores": _scores(scores), "summary": _summary(scores), "tests": _tests(scores)}.items():
        cells = (["" if isinstance(cell, float) and math.isnan(cell) else cell for cell in line] for line in lines)
        write_csv(cells, run / f"{name}.csv")


def _curves(scores: PatientScores, run: Path) -> Iterator[tuple[str, int, str]]:
    """Users may have cleared a fold's training away, or saved its history from a spreadsheet."""
    for method, colour in zip(scores.methods, figures.palette(len(scores.names))[1:], strict=True):
        histories = []
        for fold in scores.design.folds if method.kind == TRAINED else ():
            with suppress(CBCTError):
                history = read_history(scores.design.training_folder(run, fold, method))
                if history.get("step", [0])[-1] == method.settings["steps"]:
                    histories.append(history)
        if histories:
            yield method.name, len(histories), figures.convergence(histories, colour)


def _scores(scores: PatientScores) -> Lines:
    yield ("case", "patient", "fold", "width_mm", "in_report", "method", *scores.keys, "loose_mm")
    for place, found in sorted(scores.by_pair.items(), key=lambda item: scores.design.members[item[0]].name):
        pair = scores.design.members[place]
        facts = (pair.name, pair.patient, pair.fold, pair.width_mm, "yes" if place in scores.places else "no")
        for method in filter(found.__contains__, (*scores.names, REFERENCE)):
            yield (*facts, method, *(found[method].get(key, "") for key in scores.keys), pair.loose_mm)


def _summary(scores: PatientScores) -> Lines:
    yield ("metric", "method", "patients", "mean", "sd", "median", "iqr")
    for key, metric in scores.metrics.items():
        for name, values in zip([*scores.names, REFERENCE], [*metric.values, metric.reference], strict=True):
            if values is not None:
                sd = float(values.std(ddof=1)) if len(values) > 1 else math.nan
                summary = (values.mean(), sd, np.median(values), stats.iqr(values))
                yield (key, name, len(values), *map(float, summary))


def _tests(scores: PatientScores) -> Lines:
    tests = ("t_p", "t_p_holm", "kruskal_wallis_p", "dunn_p", "dunn_p_holm")
    yield ("metric", "first", "second", "patients", "second_less_first", "ci95_low", "ci95_high", *tests)
    for key, metric in scores.metrics.items():
        overall = kruskal_wallis(metric.values)
        for one in pairwise_tests(metric.values):
            facts = (key, scores.names[one.first], scores.names[one.second], metric.values.shape[1])
            yield (*facts, one.difference, *one.interval, one.t_p, one.t_holm, overall, one.dunn_p, one.dunn_holm)
