"""One run on pairs of CBCT and CT, new or resumed. `train` makes one, and `crossval` one in each fold."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from cbct_correction.errors import CBCTError
from cbct_correction.io.atomic import replacing
from cbct_correction.models.card import ModelCard, read_card
from cbct_correction.models.model import save_model
from cbct_correction.models.network import Network
from cbct_correction.progress import Countdown, part_of
from cbct_correction.training import torchrun
from cbct_correction.training.data import cohort
from cbct_correction.training.data.cache import CachedPair, PairCache
from cbct_correction.training.data.cohort import CohortPair
from cbct_correction.training.data.leakage import patients_seen, scans_seen
from cbct_correction.training.data.patches import Patches
from cbct_correction.training.device import device_name
from cbct_correction.training.feedback import Feedback
from cbct_correction.training.loop import Row, check_run, train_loop
from cbct_correction.training.run import files
from cbct_correction.training.run.checkpoint import restore, save_checkpoint, saved_state, steps_done
from cbct_correction.training.run.folder import check_replaceable
from cbct_correction.training.run.plan import TrainingPlan
from cbct_correction.training.run.settings_file import write_settings
from cbct_correction.training.validation import validate


class PairedRun:
    """Its model file is the best so far. That file's own card says how good it is, so a kill cannot confuse the two."""

    def __init__(self, folder: Path, plan: TrainingPlan, found: list[CohortPair], cases: int) -> None:
        self.folder, self.plan, self.model, self._cases = folder, plan, folder / files.MODEL, cases
        state = saved_state(folder)
        # A run of release 0.2.0 keeps its split, or patients whom it has learnt from could be held out.
        self._keeps_old_split = "patients_by" in state["settings"]
        self._found, self._pairs = found, found if self._keeps_old_split else cohort.by_content(found)
        sources = {"from": plan.start and plan.start.sha256, "pairs": cohort.pairs_fingerprint(self._pairs)}
        self._settings = plan.settings() | sources
        self.trained = bool(state["history"]) and state["history"][-1]["step"] == plan.steps
        check_run(folder, self._settings)
        if state["history"] and not self.model.is_file():
            raise CBCTError(
                f"{self.model} has been moved. Put it back to go on with this run, or choose another folder."
            )
        if self.model.exists() and not self._settings.items() <= read_card(self.model).training.items():
            raise CBCTError(f"{self.model} is the model of another run. Put this run's own back to go on with it.")
        check_replaceable(folder / files.HISTORY, rb"\A\W*step\b")

    def results(self) -> dict[str, Any]:
        return read_card(self.model).results if self.model.is_file() else {}

    def fit(self, cache_root: Path, device: str, feedback: Feedback) -> list[CohortPair]:
        """Trains to the last step, and returns the validation pairs."""
        plan, cache, countdown = (
            self.plan,
            PairCache(cache_root, self.plan),
            Countdown(part_of(feedback.progress, 0.05, 1)),
        )
        with torchrun.leader_first():
            sides = self._split(cohort.check_pairs(self._pairs, cache.store, feedback.part(0, 0.05)), feedback)
            learning, held_out = map(cache.open, sides)
        counts = [{"pairs": len(side), "patients": len({pair.patient for pair in side})} for side in sides]
        settings = self._settings | {"training_set": counts[0], "validation_set": counts[1]}
        card, (network, recipe) = self._card(settings, sides), plan.make_recipe(device)
        with torchrun.together():
            if torchrun.leads():
                if not (self.folder / files.CHECKPOINT).is_file():  # It marks the folder as a run, so it comes first.
                    save_checkpoint(self.folder, recipe, saved_state(self.folder) | {"settings": settings})
                self._write_inputs()
        sizes = ("{pairs} pair(s) of {patients} patient(s)".format(**count) for count in counts)
        feedback.log(
            "Training {} on {}, with {}, and validating on {}.".format(plan.network, device_name(device), *sizes)
        )

        def review(step: int) -> Row:
            scores = self._review(network, card, step, held_out, lambda: countdown(step / plan.steps, "Validating"))
            facts = f"validation MAE {scores['mae_hu']:.1f} HU, SSIM {scores['ssim']:.4f}"
            feedback.log(f"Step {step} of {plan.steps}: {facts}{countdown.time_left(step / plan.steps)}.")
            return {files.VALIDATION_MAE: scores["mae_hu"], files.VALIDATION_SSIM: scores["ssim"]}

        batches = Patches(learning, plan, torchrun.rank(), torchrun.size())
        try:
            train_loop(recipe, batches, plan.steps, self.folder, settings, 0, plan.validate_every, countdown, review)
        except KeyboardInterrupt:
            if torchrun.leads() and not self.results() and (step := steps_done(saved_state(self.folder))):
                restore(self.folder, recipe)  # The interruption may have come in the middle of an update.
                save_model(replace(card, training=card.training | {"step": step}), network, self.model)
            raise
        return sides[1]

    def _split(self, pairs: list[CohortPair], feedback: Feedback) -> list[list[CohortPair]]:
        """The pairs for training, and those for validation."""
        learnt: set[int] = set()
        if len({pair.patient for pair in pairs}) == 1 and len({pair.key for pair in pairs}) > 1:
            feedback.warn("The pairs' CTs show that all are of one patient, so the validation says nothing of others.")
            pairs = cohort.numbered(pairs, [pair.key for pair in pairs])
        elif self.plan.start and not self._keeps_old_split:
            learnt, _ = patients_seen(self.plan.start.card, self._found, pairs)
        held_out = cohort.validation_patients(pairs, self.plan.validation_share, self.plan.seed, learnt)
        return [[pair for pair in pairs if (pair.patient in held_out) == side] for side in (False, True)]

    def _card(self, settings: dict[str, Any], sides: list[list[CohortPair]]) -> ModelCard:
        training = {"data": "CBCT and CT pairs", **settings, "skipped_pairs": self._cases - sum(map(len, sides))}
        training["notes"] = cohort.alignment_notes(sides[0], "training") + cohort.alignment_notes(
            sides[1], "validation"
        )
        training["scans"] = scans_seen(sides, self.plan.start.card if self.plan.start else None)
        return replace(self.plan.card, training=training)

    def _write_inputs(self) -> None:
        if (start := self.plan.start) and start.path and not (self.folder / files.START).exists():
            with replacing(self.folder / files.START) as draft:
                draft.write_bytes(start.path.read_bytes())
        if not (self.folder / files.SETTINGS).exists():
            write_settings(self.folder / files.SETTINGS, self.plan.settings(), files.START if start else None)

    def _review(
        self, network: Network, card: ModelCard, step: int, pairs: list[CachedPair], between: Callable[[], None]
    ) -> Row:
        """Validates the network, and keeps it if it is the best so far."""
        scores = validate(network, card, pairs, self.folder / files.PREVIEWS / f"step-{step:07}.png", between)
        best, by_ssim = self.results().get("validation"), network.training_preset.best_by_ssim
        if not best or (scores["ssim"] > best["ssim"] if by_ssim else scores["mae_hu"] < best["mae_hu"]):
            card = replace(card, training=card.training | {"step": step}, results={"validation": scores})
            save_model(card, network, self.model)
        return scores
