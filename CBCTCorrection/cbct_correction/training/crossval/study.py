"""A study: its design, its models, and how each method becomes a function that corrects a held-out scan."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from cbct_correction.comparison.forest import PAIR_VOXELS, Examples, apply_forest, draw_examples, grow_forest
from cbct_correction.comparison.tissue_shading import correct_shading
from cbct_correction.errors import CBCTError
from cbct_correction.image.units import AIR_HU
from cbct_correction.io.atomic import replacing
from cbct_correction.models.model import Model, load_model
from cbct_correction.options.crossval import RANDOM_FOREST, TISSUE_SHADING
from cbct_correction.options.training import TrainOptions
from cbct_correction.training.crossval.design import StudyDesign, read_design
from cbct_correction.training.crossval.methods import GIVEN, StudyMethod
from cbct_correction.training.crossval.request import StudyRequest
from cbct_correction.training.data.cohort import CohortPair, by_content, check_pairs
from cbct_correction.training.data.leakage import patients_seen
from cbct_correction.training.data.pair import TrainingPair, read_pair
from cbct_correction.training.device import training_on
from cbct_correction.training.feedback import Feedback
from cbct_correction.training.paired_run import PairedRun
from cbct_correction.training.run.files import CACHE
from cbct_correction.training.run.folder import check_same, holding
from cbct_correction.training.run.plan import TrainingPlan, make_plan
from cbct_correction.training.validation import corrected_by

Corrector = Callable[[TrainingPair], np.ndarray]

_FOREST_VOXELS = 1_000_000


@dataclass
class CrossvalStudy:
    run: Path
    design: StudyDesign
    models: dict[str, Model]
    """By SHA-256. A resumed study has its own copies, so that every fold uses the same ones."""
    device: str
    _examples: dict[str, Examples] = field(default_factory=dict)

    def open(self, found: list[CohortPair], request: StudyRequest, feedback: Feedback) -> bool:
        """Checks the pairs and deals them into folds, or takes up the study in the folder. True if it is new."""
        earlier, folding = read_design(self.run), request.folding
        if earlier and request.names_methods:
            earlier.check_settings(self.design, self.run)
        design = earlier or self.design
        known = {pair.digest: pair.stored() for pair in design.members}

        def examined(pair: CohortPair) -> CohortPair:
            return replace(pair, **known.get(pair.digest) or read_pair(pair.case, design.mismatch == "keep").facts)

        pairs = check_pairs(by_content(found), examined, feedback)
        if earlier:
            check_same(self.run, {"pairs": earlier.members}, {"pairs": pairs})
            if folding.folds or folding.split:
                check_same(self.run, *({"folds": len(one.folds)} for one in (earlier, earlier.dealt(pairs, folding))))
            self.models = {one.model: load_model(self._copy_of(one.model)) for one in earlier.methods if one.model}
        else:
            self._check_unseen(found, pairs)
        self.design = replace(earlier, members=pairs) if earlier else design.dealt(pairs, folding)
        return not earlier

    def write(self) -> None:
        for model in self.models.values():
            if model.path:
                with replacing(self._copy_of(model.sha256)) as draft:
                    draft.write_bytes(model.path.read_bytes())
        self.design.write(self.run)

    def plan(self, method: StudyMethod) -> TrainingPlan:
        return make_plan(TrainOptions(**method.settings), self.models.get(method.model))

    def corrector(self, method: StudyMethod, fold: int, feedback: Feedback) -> Corrector:
        """Nothing here sees a patient of `fold`: training holds its own validation patients out of the others."""
        others = [replace(pair, key=str(pair.patient)) for pair in self.design.members if pair.fold != fold]
        if method.kind == TISSUE_SHADING:
            return partial(_through_images, correct_shading)
        if method.kind == RANDOM_FOREST:
            examples = (self._examples_of(pair, done / len(others), feedback) for done, pair in enumerate(others))
            return partial(_through_images, partial(apply_forest, grow_forest(examples, self.design.seed)))
        if method.kind == GIVEN:
            return partial(corrected_by, self.models[method.model], self.device)
        with holding(folder := self.design.training_folder(self.run, fold, method)), training_on(self.device):
            if not (job := PairedRun(folder, self.plan(method), others, len(others))).trained:
                job.fit(self.run / CACHE, self.device, feedback)
        return partial(corrected_by, load_model(job.model), self.device)

    def _check_unseen(self, found: list[CohortPair], pairs: list[CohortPair]) -> None:
        for method in self.design.methods:
            if method.model and (seen := set.union(*patients_seen(self.models[method.model].card, found, pairs))):
                raise CBCTError(
                    f"The model of {method.name!r} was trained on these pairs: it has seen {len(seen)} of their "
                    "patients. Compare it on patients that are new to it."
                )

    def _copy_of(self, sha256: str) -> Path:
        return self.run / ".models" / f"{sha256[:32]}.safetensors"

    def _examples_of(self, member: CohortPair, done: float, feedback: Feedback) -> Examples:
        feedback.progress(done, "Growing the forest")
        if member.digest not in self._examples:
            pair = read_pair(member.case, self.design.mismatch == "keep", check=False)
            images = _bordered(pair, pair.cbct), _bordered(pair, pair.ct), _bordered(pair, pair.left_out.view("u1"), 0)
            count = min(PAIR_VOXELS, _FOREST_VOXELS // len(self.design.members))
            self._examples[member.digest] = draw_examples(*images, self.design.seed, count)
        return self._examples[member.digest]


def _through_images(correct: Callable[[sitk.Image], sitk.Image], pair: TrainingPair) -> np.ndarray:
    return sitk.GetArrayFromImage(correct(_bordered(pair, pair.cbct)))[:, 1:-1, 1:-1]


def _bordered(pair: TrainingPair, values: np.ndarray, fill: int = AIR_HU) -> sitk.Image:
    """With a border of air, so that what was cropped to its content is not taken for padding."""
    return pair.grid.image(np.pad(values, ((0, 0), (1, 1), (1, 1)), constant_values=fill))
