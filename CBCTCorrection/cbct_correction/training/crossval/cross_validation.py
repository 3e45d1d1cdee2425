"""Runs a study's folds, alone or as one of several jobs, and makes the report when the last is in."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cbct_correction.errors import CBCTError
from cbct_correction.io.archives import unpacked
from cbct_correction.io.locks import FolderBusy, locked
from cbct_correction.options.crossval import CrossvalOptions
from cbct_correction.options.training import TrainOptions
from cbct_correction.progress import Progress, duration, silent
from cbct_correction.training import torchrun
from cbct_correction.training.crossval.design import REPORT, StudyDesign, fold_folder, read_design
from cbct_correction.training.crossval.estimate import estimate_seconds
from cbct_correction.training.crossval.fold import Fold
from cbct_correction.training.crossval.methods import resolve_methods
from cbct_correction.training.crossval.page import check_report_files, write_report
from cbct_correction.training.crossval.patient_scores import PatientScores
from cbct_correction.training.crossval.request import make_request
from cbct_correction.training.crossval.study import CrossvalStudy
from cbct_correction.training.data.cohort import find_pairs
from cbct_correction.training.device import training_device
from cbct_correction.training.feedback import Feedback, Say, ignore, python_warning
from cbct_correction.training.run.folder import check_beside, drop_cache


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
    warn: Say = python_warning,
    log: Say = ignore,
) -> CrossvalResult:
    """Cross-validates over patients what `train` would train, or the methods of `config`, and writes a report.

    Args:
        pairs, options, start, progress, warn, log: As for `train`.
        run: A new or empty folder, or an unfinished study, which is resumed with its own methods.
        config: A TOML file of settings and methods.
        folding: How the patients are dealt into folds, and which fold this job runs.
        compare: More methods to score: "tissue-shading", "random-forest", or a model's name or file.
        estimate_only: Only check the pairs and say how long the study would take.

    Returns:
        A table of the scores as text, the report's path, and what had to be left out.

    Raises:
        CBCTError: A setting is wrong, there are too few patients, a model has been trained on some of them, or `run`
            holds something else.

    Example:
        >>> print(cross_validate("pairs", "study", folding=CrossvalOptions(folds=3), compare=["unet"]).text)
    """
    pairs, run, feedback = Path(pairs).expanduser(), Path(run).expanduser(), Feedback(progress, warn, log)
    if torchrun.under_torchrun():
        raise CBCTError("crossval does not run under torchrun. Give each GPU its own job, with --fold.")
    check_beside(run, pairs)
    request = make_request(options or TrainOptions(), start, config, folding or CrossvalOptions(), compare)
    shared, (methods, models) = request.shared, resolve_methods(request.methods)
    asked = StudyDesign(shared.seed or 0, shared.mismatch or "exclude", methods, [])
    study = CrossvalStudy(run, asked, models, training_device(shared.device or "auto", warn))
    if read_design(run):
        check_report_files(run)
    with unpacked(pairs) as folder:
        found, cases = find_pairs(folder, feedback.part(0, 0.01))
        with locked(run, lambda: progress(0.01, "Waiting for another job to check the pairs")):
            is_new = study.open(found, request, feedback.part(0.01, 0.03))
            folds = _folds_to_run(study, request.folding.fold)
            numbers, seconds = [fold.number for fold in folds], estimate_seconds(study, folds)
            if is_new and not estimate_only:  # After the timed steps, so that too large a batch leaves no study.
                study.write()
        members = study.design.members
        problems = [f"{cases - len(members)} of the pairs could not be used."] * (cases > len(members))
        if estimate_only:
            return CrossvalResult(_forecast(study.design, numbers, seconds), None, numbers, seconds, problems)
        log(_forecast(study.design, numbers, seconds))
        _run_folds(study, numbers, bool(request.folding.fold), feedback.part(0.03, 1))
        with locked(run, lambda: progress(1, "Waiting for another job")):
            return _conclude(study, numbers, seconds, problems)


def _folds_to_run(study: CrossvalStudy, only: int | None) -> list[Fold]:
    if only and only not in study.design.folds:
        raise CBCTError(f"There is no fold {only}: they run from 1 to {len(study.design.folds)}.")
    return [fold for number in ([only] if only else study.design.folds) if (fold := Fold(study, number)).has_work()]


def _forecast(design: StudyDesign, numbers: list[int], seconds: float) -> str:
    size = f"{len(design.members)} pairs of {len({pair.patient for pair in design.members})} patients"
    work = f"The {len(numbers)} to run here will take about {duration(seconds)}." if numbers else "None is left to run."
    return f"{len(design.methods)} method(s) on {size}, in {len(design.folds)} folds. {work}"


def _run_folds(study: CrossvalStudy, numbers: list[int], insist: bool, feedback: Feedback) -> None:
    for done, number in enumerate(numbers):
        try:
            with locked(fold_folder(study.run, number)):
                if (fold := Fold(study, number)).has_work():  # Another job may have done it meanwhile.
                    fold.complete(feedback.part(done / len(numbers), (done + 1) / len(numbers)))
        except FolderBusy:
            if insist:
                raise
            feedback.log(f"Fold {number} is left to the process that is working on it.")


def _conclude(study: CrossvalStudy, own: list[int], seconds: float, problems: list[str]) -> CrossvalResult:
    folds = [Fold(study, number) for number in study.design.folds]
    if waiting := [fold.number for fold in folds if not fold.finished]:
        failed = [fold.number for fold in folds if fold.number in own and fold.finished and fold.pending()]
        problems += [f"Fold {number} lacks some of its scores." for number in failed]
        text = f"The report will be made when these folds are in: {', '.join(map(str, waiting))}."
        return CrossvalResult(text, None, waiting, seconds, problems)
    scores, report = PatientScores(study.design, folds), study.run / REPORT
    write_report(scores, study.run, problems := problems + scores.problems)
    if not any(fold.untrained for fold in folds):
        drop_cache(study.run)
    return CrossvalResult(f"{scores.text()}\nThe report is {report}", report, [], seconds, problems)
