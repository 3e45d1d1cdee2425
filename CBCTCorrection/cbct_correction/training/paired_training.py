"""Trains a network on a folder of pairs."""

from contextlib import ExitStack
from dataclasses import fields, replace
from pathlib import Path

from cbct_correction.errors import CBCTError
from cbct_correction.io.archives import unpacked
from cbct_correction.models.card import read_card
from cbct_correction.models.catalog import bundled_models
from cbct_correction.models.model import load_model, save_model
from cbct_correction.options import DEFAULT_MODEL
from cbct_correction.options.training import TrainOptions
from cbct_correction.progress import Progress, part_of, silent
from cbct_correction.training import torchrun
from cbct_correction.training.data.cohort import find_pairs
from cbct_correction.training.device import training_on
from cbct_correction.training.feedback import Feedback, Say, ignore, python_warning
from cbct_correction.training.loop import check_run
from cbct_correction.training.paired_run import PairedRun
from cbct_correction.training.run import files
from cbct_correction.training.run.checkpoint import saved_state
from cbct_correction.training.run.folder import check_beside, drop_cache, holding
from cbct_correction.training.run.plan import TrainingPlan, make_plan
from cbct_correction.training.run.result import TrainingResult
from cbct_correction.training.run.settings_file import read_settings
from cbct_correction.training.validation import compare


def train(
    pairs: str | Path,
    run: str | Path,
    options: TrainOptions | None = None,
    start: str | Path | None = None,
    config: str | Path | None = None,
    progress: Progress = silent,
    warn: Say = python_warning,
    log: Say = ignore,
) -> TrainingResult:
    """Trains `options.network` from scratch, or fine-tunes `start`. Given neither, it fine-tunes the default model.

    Args:
        pairs: A folder or zip archive of cases, each with a registered `cbct` and `ct`.
        run: A new or empty folder, or an unfinished run, which is resumed with its own settings.
        options: The settings. They override `config`.
        start: The name or file of a model to fine-tune.
        config: A TOML file of settings.
        progress: Gets the finished fraction and the step. If it raises `KeyboardInterrupt`, the run stops resumably.
        warn: Gets a sentence for each pair that is left out or loosely aligned.
        log: Gets a line for each validation.

    Returns:
        The best model's file, and its errors on the validation patients.

    Raises:
        CBCTError: A setting is wrong, fewer than two patients are usable, or `run` holds something else.

    Example:
        >>> print(train("pairs", "run", TrainOptions(network="unet", steps=5000)).table())
    """
    pairs, run, options = Path(pairs).expanduser(), Path(run).expanduser(), options or TrainOptions()
    if config:
        filed, filed_start = read_settings(Path(config).expanduser())
        options, start = replace(filed, **options.given()), start or filed_start
    check_beside(run, pairs)
    with torchrun.joining(options.device or "auto", warn) as device, training_on(device), ExitStack() as stack:
        feedback = Feedback(progress, warn, log) if torchrun.leads() else Feedback(progress)
        with torchrun.together():
            plan = _plan_for(run, options, start)
            if torchrun.leads():
                stack.enter_context(holding(run))
            job = PairedRun(run, plan, *find_pairs(stack.enter_context(unpacked(pairs)), feedback.part(0, 0.01)))
            finished = "comparison" in job.results()
        held_out = [] if finished else job.fit(run / files.CACHE, device, feedback.part(0.01, 0.97))
        with torchrun.together():
            if torchrun.leads() and not finished:
                final = load_model(job.model)
                models = ({"start": plan.start} if plan.start else {}) | {"trained": final}
                comparison = compare(models, held_out, plan.mismatch == "keep", device, part_of(progress, 0.97, 1))
                save_model(
                    replace(final.card, results=job.results() | {"comparison": comparison}), final.network, job.model
                )
                drop_cache(run)
    facts, comparison = read_card(job.model).training, job.results()["comparison"]
    result = TrainingResult(job.model, facts["step"], comparison, facts["skipped_pairs"], facts.get("notes", []))
    for warning in result.warnings():
        feedback.warn(warning)
    return result


def _plan_for(run: Path, options: TrainOptions, start: str | Path | None) -> TrainingPlan:
    """From the settings and the model given, or from those of the run that is resumed."""
    check_run(run, {name: value for name, value in options.given().items() if name != "device"})
    if earlier := saved_state(run)["settings"]:
        if "network" not in earlier:
            raise CBCTError(f"{run} holds a run of pretrain. Choose another folder.")
        if earlier["from"] and options.network and not start:
            raise CBCTError(f"{run} holds a fine-tuning, and network asks for a new one. Choose another folder.")
        # An upgrade can change what a bundled model's name stands for, so the run's own copy counts.
        copy = run / files.START
        if copy.is_file() and (not start or (start in bundled_models() and start == read_card(copy).name)):
            start = copy
        options = TrainOptions(**{entry.name: earlier.get(entry.name) for entry in fields(TrainOptions)})
    model = load_model(start or DEFAULT_MODEL) if start or not options.network else None
    check_run(run, {"from": model and model.sha256})
    return make_plan(options, model, torchrun.size())
