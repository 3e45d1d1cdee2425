"""Turns a study's methods into functions that correct a scan, by training them where they need it."""

import copy
import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import SimpleITK as sitk

from cbct_correction.comparison.forest import PAIR_VOXELS, Examples, apply_forest, draw_examples, grow_forest
from cbct_correction.comparison.tissue_shading import correct_shading
from cbct_correction.correction.pipeline import run_correction
from cbct_correction.models.model import Model, load_model
from cbct_correction.options.correction import CorrectionOptions
from cbct_correction.options.crossval import RANDOM_FOREST
from cbct_correction.options.training import TrainOptions
from cbct_correction.progress import Progress
from cbct_correction.training.crossval.design import Design, model_copy
from cbct_correction.training.crossval.methods import GIVEN, TRAINED, Method
from cbct_correction.training.data.pair import read_pair
from cbct_correction.training.data.store import Library
from cbct_correction.training.paired_training import Say, train_on
from cbct_correction.training.run.files import CACHE
from cbct_correction.training.validation import bordered

Corrector = Callable[[sitk.Image], sitk.Image]

_FOREST_VOXELS = 1_000_000
_GRID_SETTINGS = ("network", "spacing_mm", "slice_mm", "patch_size", "blocks", "mismatch")


@dataclass
class MethodFitter:
    design: Design
    library: Library
    """Its entries are the design's members, in their order."""
    pairs: Path
    run: Path
    device: str
    models: dict[str, Path] | None = None
    """Files by SHA-256, until a new run has its own copies."""
    _examples: dict[int, Examples] = field(default_factory=dict)

    @property
    def keep_mismatch(self) -> bool:
        return self.design.mismatch == "keep"

    def model_file(self, method: Method) -> Path | None:
        return (self.models or {}).get(method.model, model_copy(self.run, method.model)) if method.model else None

    def subset(self, places: Sequence[int]) -> Library:
        library = copy.copy(self.library)
        library.entries, library.skipped = [self.library.entries[place] for place in places], 0
        return library

    def cache(self, method: Method) -> Path:
        """Shared by the folds, and by methods that see the pairs alike."""
        grid = repr([method.model, *map(method.settings.get, _GRID_SETTINGS)])
        return self.run / CACHE / hashlib.sha256(grid.encode()).hexdigest()[:12]

    def corrector(self, method: Method, fold: int, progress: Progress, warn: Say, log: Say) -> Corrector:
        """Nothing here sees a patient of `fold`: training holds its own validation patients out of the others."""
        learning = self.design.learning(fold)
        if method.kind == TRAINED:
            options = TrainOptions(**method.settings, device=self.device)
            folders = self.design.training_folder(self.run, fold, method), self.cache(method)
            result = train_on(self.subset(learning), *folders, options, self.model_file(method), progress, warn, log)
            return self.applying(load_model(result.model))
        if method.kind == GIVEN:
            return self.applying(load_model(self.model_file(method) or ""))
        return self.forest(learning, progress) if method.kind == RANDOM_FOREST else correct_shading

    def applying(self, model: Model) -> Corrector:
        return lambda scan: run_correction(scan, model, CorrectionOptions(device=self.device)).image

    def forest(self, places: Sequence[int], progress: Progress) -> Corrector:
        drawn = []
        for done, place in enumerate(places):
            progress(done / len(places), "Growing the forest")
            drawn.append(self.examples(place))
        forest = grow_forest(drawn, self.design.seed)
        return lambda scan: apply_forest(forest, scan)

    def examples(self, place: int) -> Examples:
        if place not in self._examples:
            pair = read_pair(self.library.entries[place].case, self.keep_mismatch, check=False)
            images = bordered(pair, pair.cbct), bordered(pair, pair.ct), bordered(pair, pair.left_out.view("u1"), 0)
            count = min(PAIR_VOXELS, _FOREST_VOXELS // len(self.design.members))
            self._examples[place] = draw_examples(*images, self.design.seed, count)
        return self._examples[place]
