"""Trains a network on a folder of pairs."""

import warnings
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from cbct_correction.errors import CBCTError, CBCTWarning
from cbct_correction.io.atomic import replacing
from cbct_correction.models.card import read_card
from cbct_correction.models.model import load_model, save_model
from cbct_correction.options.training import TrainOptions
from cbct_correction.progress import Countdown, Progress, part_of, silent
from cbct_correction.training import torchrun
from cbct_correction.training.data.patches import Patches
from cbct_correction.training.data.store import Library
from cbct_correction.training.device import minding_memory
from cbct_correction.training.loop import Row, check_run, start_run, steps_done, train_loop
from cbct_correction.training.run import files
from cbct_correction.training.run.best_model import BestModel
from cbct_correction.training.run.checkpoint import read_state, restore
from cbct_correction.training.run.folder import check_beside, drop_cache, holding
from cbct_correction.training.run.plan import Plan, make_recipe
from cbct_correction.training.run.result import TrainingResult
from cbct_correction.training.run.settings_file import read_settings, write_settings
from cbct_correction.training.run.starting_point import StartingPoint, plan_run
from cbct_correction.training.validation import compare

Say = Callable[[str], None]


def train(
    pairs: str | Path,
    run: str | Path,
    options: TrainOptions | None = None,
    start: str | Path | None = None,
    config: str | Path | None = None,
    progress: Progress = silent,
    warn: Say = lambda text: warnings.warn(text, CBCTWarning, stacklevel=2),
    log: Say = lambda text: None,
) -> TrainingResult:
    """Trains `options.network` from scratch, or fine-tunes the model `start`; given neither, it fine-tunes `shading`.

    `options` and `start` override the TOML file `config`. An unfinished `run` is resumed, with its own settings for
    those not given. `warn` is told of each pair that is left out, and `log` of each validation. To stop and keep the
    best model so far, raise `KeyboardInterrupt` from `progress`.
    """
    pairs, run, options = Path(pairs).expanduser(), Path(run).expanduser(), options or TrainOptions()
    if config:
        filed, filed_start = read_settings(Path(config).expanduser())
        options, start = replace(filed, **options.given()), start or filed_start
    check_beside(run, pairs)
    return train_on(pairs, run, run / files.CACHE, options, start, progress, warn, log)


def train_on(
    pairs: Path | Library,
    run: Path,
    cache: Path,
    options: TrainOptions,
    start: str | Path | None,
    progress: Progress,
    warn: Say,
    log: Say,
) -> TrainingResult:
    """Runs with the same network and grid can share a `cache` of resampled pairs, which is then left in place."""
    with torchrun.joining(options.device or "auto") as device, ExitStack() as stack:
        if not torchrun.leads():
            warn = log = lambda text: None
        # Seeding would otherwise change the caller's random numbers.
        stack.enter_context(torch.random.fork_rng([torch.cuda.current_device()] if device == "cuda" else []))
        with torchrun.together():
            plan, starting_point = plan_run(options, start, run)
            if torchrun.leads():
                stack.enter_context(holding(run))
            library = pairs if isinstance(pairs, Library) else Library(pairs, warn, part_of(progress, 0, 0.01))
            settings = plan.settings() | {
                "from": starting_point and starting_point.model.sha256,
                "pairs": library.fingerprint(),
            }
            check_run(run, settings)
        if not (result := _finished(run)):
            with minding_memory():
                _train(library, run, cache, plan, starting_point, settings, device, progress, log)
            result = _finished(run)
        assert result
        if torchrun.leads():
            drop_cache(run)
    for warning in result.warnings():
        warn(warning)
    return result


def _train(
    library: Library,
    run: Path,
    cache: Path,
    plan: Plan,
    starting_point: StartingPoint | None,
    settings: dict[str, Any],
    device: str,
    progress: Progress,
    log: Say,
) -> None:
    network, recipe = make_recipe(plan, starting_point.model if starting_point else None, device)
    with torchrun.together():
        if torchrun.leads():
            library.store(cache, plan, network.multiple, part_of(progress, 0.01, 0.05))
    with torchrun.together():
        # A run keeps the rule that it began with, or patients whom it has learnt from could be held out.
        checkpoint = run / files.CHECKPOINT
        if not checkpoint.is_file() or "patients_by" in read_state(checkpoint)["settings"]:
            library.join_by_ct(cache)
            settings = settings | {"patients_by": "key and CT"}
        learning, held_out = library.split(cache, plan)
        counts = {
            name: {"pairs": len(side), "patients": len({entry.patient for entry, _ in side})}
            for name, side in (("training_set", learning), ("validation_set", held_out))
        }
        settings = settings | counts
        if torchrun.leads():
            check_run(run, settings)
            start_run(recipe, run, settings)
            if starting_point and not (run / files.START).is_file():
                with replacing(run / files.START) as draft:
                    draft.write_bytes(starting_point.path.read_bytes())
            write_settings(run / files.SETTINGS, plan.settings(), files.START if starting_point else None)
    sizes = ("{pairs} pair(s) of {patients} patient(s)".format(**count) for count in counts.values())
    log("Training {} on {}, and validating on {}.".format(plan.network, *sizes))

    card = replace(plan.card(), training={"data": "CBCT and CT pairs", **settings, "skipped_pairs": library.skipped})
    best = BestModel(network, card, run, [stored for _, stored in held_out])
    countdown = Countdown(part_of(progress, 0.05, 0.97))

    def review(row: Row) -> Row:
        step = int(row["step"])
        scores = best.review(step, lambda: countdown(step / plan.steps, "Validating"))
        facts = f"validation MAE {scores['mae_hu']:.1f} HU, SSIM {scores['ssim']:.4f}"
        log(f"Step {step} of {plan.steps}: {facts}{countdown.time_left(step / plan.steps)}.")
        return {files.VALIDATION_MAE: scores["mae_hu"], files.VALIDATION_SSIM: scores["ssim"]}

    batches = Patches([stored for _, stored in learning], plan, torchrun.rank(), torchrun.size())
    try:
        train_loop(recipe, batches, plan.steps, run, settings, 0, plan.validate_every, countdown, review)
    except KeyboardInterrupt:
        if torchrun.leads():  # From the checkpoint, as the interruption may have come in the middle of an update.
            restore(run / files.CHECKPOINT, recipe)
            best.keep_unvalidated(steps_done(read_state(run / files.CHECKPOINT)))
        raise
    with torchrun.together():
        if torchrun.leads():
            final = load_model(run / files.MODEL)
            models = {**({"start": starting_point.model} if starting_point else {}), "trained": final}
            cases = [entry.case for entry, _ in held_out]
            comparison = compare(models, cases, plan.mismatch == "keep", device, part_of(progress, 0.97, 1))
            results = {**final.card.results, "comparison": comparison}
            save_model(replace(final.card, results=results), final.network, run / files.MODEL)


def _finished(run: Path) -> TrainingResult | None:
    """The comparison is the last thing that a run writes."""
    path = run / files.MODEL
    if not path.is_file():
        if (run / files.CHECKPOINT).is_file() and read_state(run / files.CHECKPOINT)["history"]:
            raise CBCTError(f"{path} has been moved. Put it back to go on with this run, or choose another folder.")
    elif comparison := (card := read_card(path)).results.get("comparison"):
        return TrainingResult(path, card.training["step"], comparison, card.training["skipped_pairs"])
    return None
