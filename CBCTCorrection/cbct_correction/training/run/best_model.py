"""Keeps the best model so far in the run's folder. Its own card says how good it is, so a kill cannot confuse that."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from cbct_correction.evaluation.report.comparison_picture import save_comparison
from cbct_correction.models.card import ModelCard, read_card
from cbct_correction.models.model import save_model
from cbct_correction.models.network import Network
from cbct_correction.training.data.store import Stored
from cbct_correction.training.run import files
from cbct_correction.training.validation import Scores, validate


class BestModel:
    def __init__(self, network: Network, card: ModelCard, run: Path, pairs: Sequence[Stored]) -> None:
        self._network, self._card, self._run, self._pairs = network, card, run, pairs
        self._path = run / files.MODEL

    def review(self, step: int, between: Callable[[], None]) -> Scores:
        """Validates the network, draws a preview, and keeps it if it is the best."""
        scores, pictures = validate(self._network, self._card, self._pairs, between)
        save_comparison(pictures, self._run / files.PREVIEWS / f"step-{step:07}.png")
        best = self._best_scores()
        if best is None or self._merit(scores) > self._merit(best):
            self._save(step, {"validation": scores})
        return scores

    def keep_unvalidated(self, step: int) -> None:
        """For a run that is stopped before its first validation, which will replace this model."""
        if step and self._best_scores() is None:
            self._save(step, {})

    def _best_scores(self) -> Scores | None:
        return read_card(self._path).results.get("validation") if self._path.is_file() else None

    def _merit(self, scores: Scores) -> float:
        return scores["ssim"] if self._network.training_preset.best_by_ssim else -scores["mae_hu"]

    def _save(self, step: int, results: dict[str, Any]) -> None:
        card = replace(self._card, training={**self._card.training, "step": step}, results=results)
        save_model(card, self._network, self._path)
