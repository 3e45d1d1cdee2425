"""From a request to the design of a new study, or to that of the one being resumed."""

from dataclasses import replace
from pathlib import Path

from cbct_correction.errors import CBCTError
from cbct_correction.models.card import read_card
from cbct_correction.options.crossval import RANDOM_FOREST
from cbct_correction.progress import Progress
from cbct_correction.training.crossval.cohort import deal, survey
from cbct_correction.training.crossval.design import Design, read_design
from cbct_correction.training.crossval.method_fitter import MethodFitter
from cbct_correction.training.crossval.methods import TRAINED, settle
from cbct_correction.training.crossval.request import Request
from cbct_correction.training.data.store import Library
from cbct_correction.training.device import training_device
from cbct_correction.training.paired_training import Say
from cbct_correction.training.run.folder import check_same


class StudySetup:
    def __init__(self, pairs: Path, run: Path, request: Request, warn: Say, progress: Progress) -> None:
        """Does what needs no lock, and refuses wrong settings before it reads a pair."""
        self._pairs, self._run, self._request, self._warn = pairs, run, request, warn
        self._device = request.shared.device or "auto"
        training_device(self._device)
        methods, self._models = settle(request.requested_methods)
        self._asked = Design(request.shared.seed or 0, request.shared.mismatch or "exclude", methods, [])
        self._chosen(read_design(run))
        self._library = Library(pairs, warn, progress)
        self.skipped = self._library.skipped
        for method in methods:
            if (
                method.model
                and read_card(self._models[method.model]).training.get("pairs") == self._library.fingerprint()
            ):
                raise CBCTError(
                    f"The model of {method.name!r} was trained on these pairs, so none of them is new to it."
                )

    def fitter(self, earlier: Design | None, progress: Progress) -> MethodFitter:
        design, folding, library = self._chosen(earlier), self._request.folding, self._library
        keep_mismatch = design.mismatch == "keep"
        entries, members = survey(self._pairs, library.entries, design.members, keep_mismatch, self._warn, progress)
        self.skipped += len(library.entries) - len(entries)
        library.entries = entries
        if earlier:
            earlier.check_members(members, self._run)
            if not (folding.folds or folding.split):
                folding = replace(folding, folds=len(earlier.folds))
        spare = max({TRAINED: 2, RANDOM_FOREST: 1}.get(method.kind, 0) for method in design.methods)
        design = replace(design, members=deal(members, folding, design.seed, spare))
        if earlier:
            check_same(self._run, {"folds": len(earlier.folds)}, {"folds": len(design.folds)})
        return MethodFitter(
            earlier or design, library, self._pairs, self._run, self._device, None if earlier else self._models
        )

    def own_folds(self, design: Design) -> list[int]:
        if (fold := self._request.folding.fold) and fold not in design.folds:
            raise CBCTError(f"There is no fold {fold}: they run from 1 to {len(design.folds)}.")
        return [fold] if fold else list(design.folds)

    def _chosen(self, earlier: Design | None) -> Design:
        if earlier and self._request.names_methods:
            earlier.check_settings(self._asked, self._run)
        return earlier or self._asked
