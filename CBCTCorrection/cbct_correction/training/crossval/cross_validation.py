"""Runs a study's folds, alone or as one of several jobs, and makes the report when the last is in."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cbct_correction.errors import CBCTError, CBCTWarning
from cbct_correction.options.crossval import CrossvalOptions
from cbct_correction.options.training import TrainOptions
from cbct_correction.progress import Progress, part_of, silent
from cbct_correction.training import torchrun
from cbct_correction.training.crossval.design import REPORT, fold_folder, read_design, write_design
from cbct_correction.training.crossval.estimate import estimate_seconds, spelled
from cbct_correction.training.crossval.fold import Fold
from cbct_correction.training.crossval.method_fitter import MethodFitter
from cbct_correction.training.crossval.outcome import Outcome
from cbct_correction.training.crossval.page import write_report
from cbct_correction.training.crossval.request import make_request
from cbct_correction.training.crossval.study_setup import StudySetup
from cbct_correction.training.paired_training import Say
from cbct_correction.training.run.folder import Busy, check_beside, drop_cache, locked

_SETUP_SHARE = 0.03


@dataclass(frozen=True)
class CrossvalResult:
    text: str
    report: Path | None
    """None until every fold is in."""
    waiting: list[int]
    """The folds that are not."""
    seconds: float
    """What this start was estimated to take."""
    problems: list[str]
    """A sentence for each kind of thing that was left out."""


def cross_validate(
    pairs: str | Path,
    run: str | Path,
    options: TrainOptions | None = None,
    start: str | Path | None = None,
    config: str | Path | None = None,
    folding: CrossvalOptions | None = None,
    compare: Sequence[str | Path] = (),
    estimate_only: bool = False,
    progress: Progress = silent,
    warn: Say = lambda text: warnings.warn(text, CBCTWarning, stacklevel=2),
    log: Say = lambda text: None,
) -> CrossvalResult:
    """Cross-validates what `train` would train, or the methods of the TOML file `config`, and those to `compare`.

    An unfinished `run` is resumed, with its own methods if none is named. To stop, raise `KeyboardInterrupt` from
    `progress`.
    """
    pairs, run, config = Path(pairs).expanduser(), Path(run).expanduser(), Path(config).expanduser() if config else None
    if torchrun.under_torchrun():
        raise CBCTError("crossval does not run under torchrun. Give each GPU its own job, with --fold.")
    check_beside(run, pairs)
    request = make_request(options or TrainOptions(), start, config, folding or CrossvalOptions(), compare)
    setup = StudySetup(pairs, run, request, warn, part_of(progress, 0, 0.01))

    def estimated(fitter: MethodFitter) -> tuple[list[int], float]:
        folds = [Fold(fitter, number) for number in setup.own_folds(fitter.design)]
        folds = [fold for fold in folds if fold.has_work()]
        return [fold.number for fold in folds], estimate_seconds(fitter, folds, timing) if folds else 0

    timing, estimate = part_of(progress, 0.02, _SETUP_SHARE), None
    with locked(run, lambda: progress(0.01, "Waiting for another job to check the pairs")):
        fitter = setup.fitter(read_design(run), part_of(progress, 0.01, 0.02))
        if fitter.models is not None:  # Rehearsed first, so that a method that cannot run leaves no study behind.
            estimate = estimated(fitter)
            if not estimate_only:
                write_design(run, fitter.design, fitter.models)
                fitter = replace(fitter, models=None)
    numbers, seconds = estimate or estimated(fitter)
    problems = [f"{setup.skipped} of the pairs could not be used."] * bool(setup.skipped)
    forecast = _forecast(fitter, numbers, seconds)
    if estimate_only:
        return CrossvalResult(forecast, None, numbers, seconds, problems)
    log(forecast)

    for done, number in enumerate(numbers):
        first, last = (_SETUP_SHARE + (1 - _SETUP_SHARE) * count / len(numbers) for count in (done, done + 1))
        try:
            with locked(fold_folder(run, number)):
                if (fold := Fold(fitter, number)).has_work():  # Another job may have done it meanwhile.
                    fold.complete(part_of(progress, first, last), warn, log)
        except Busy:
            if request.folding.fold:
                raise
            log(f"Fold {number} is left to the process that is working on it.")
    with locked(run, lambda: progress(1, "Waiting for another job")):
        return _conclude(fitter, setup.own_folds(fitter.design), seconds, problems)


def _forecast(fitter: MethodFitter, numbers: list[int], seconds: float) -> str:
    design = fitter.design
    patients = len({member.patient for member in design.members})
    size = f"{len(design.methods)} method(s) on {len(design.members)} pairs of {patients} patients"
    work = f"The {len(numbers)} to run here will take about {spelled(seconds)}." if numbers else "None is left to run."
    return f"{size}, in {len(design.folds)} folds. {work}"


def _conclude(fitter: MethodFitter, own: Sequence[int], seconds: float, problems: list[str]) -> CrossvalResult:
    folds = [Fold(fitter, number) for number in fitter.design.folds]
    if waiting := [fold.number for fold in folds if not fold.finished]:
        failed = [fold.number for fold in folds if fold.number in own and fold.finished and fold.pending()]
        problems += [f"Fold {number} lacks some of its scores." for number in failed]
        text = f"The report will be made when these folds are in: {', '.join(map(str, waiting))}."
        return CrossvalResult(text, None, waiting, seconds, problems)
    outcome = Outcome(fitter.design, folds)
    problems += outcome.problems
    write_report(outcome, fitter, problems)
    if not any(fold.untrained for fold in folds):
        drop_cache(fitter.run)
    report = fitter.run / REPORT
    return CrossvalResult(f"{outcome.text()}\nThe report is {report}", report, [], seconds, problems)
