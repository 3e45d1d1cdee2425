"""One fold: what it has scored, and the work that is left."""

from collections.abc import Callable
from functools import partial
from typing import Any

from cbct_correction.errors import CBCTError, cause_of, ends_the_run
from cbct_correction.progress import Progress, part_of
from cbct_correction.training.crossval.cohort import case_name
from cbct_correction.training.crossval.design import SCORES, fold_folder, read_json, write_json
from cbct_correction.training.crossval.method_fitter import Corrector, MethodFitter
from cbct_correction.training.crossval.methods import REFERENCE, UNCORRECTED, Method
from cbct_correction.training.crossval.scoring import Scorer, Scores, rois_digest
from cbct_correction.training.paired_training import Say
from cbct_correction.training.validation import unbordered

_TRAINING_SHARE = 0.9


class Fold:
    """As it is on disk now. A case or a method that fails is reported, and tried again by the next start."""

    def __init__(self, fitter: MethodFitter, number: int) -> None:
        self._fitter, self.number = fitter, number
        self.folder = fold_folder(fitter.run, number)
        self.rois = {place: rois_digest(fitter.library.entries[place].case) for place in fitter.design.held_out(number)}
        saved: dict[str, Any] = read_json(self.folder / SCORES) if (self.folder / SCORES).is_file() else {}
        current = {
            case["case"] - 1: case["scores"]
            for case in saved.get("cases", ())
            if case["rois"] == self.rois.get(case["case"] - 1)
        }
        self.scores: dict[int, dict[str, Scores]] = {place: current.get(place, {}) for place in self.rois}
        self.untrained: list[str] = saved.get("untrained", [])
        self.finished = bool(saved.get("finished")) and current.keys() == self.rois.keys()

    def missing(self, place: int) -> list[Method]:
        return [method for method in self._fitter.design.methods if method.name not in self.scores[place]]

    def pending(self) -> list[Method]:
        methods = self._fitter.design.methods
        return [method for method in methods if any(method.name not in found for found in self.scores.values())]

    def has_work(self) -> bool:
        return bool(self.pending()) or not self.finished

    def complete(self, progress: Progress, warn: Say, log: Say) -> None:
        methods, correctors, self.untrained, self.finished = self.pending(), {}, [], False
        self._save()
        for done, method in enumerate(methods):
            title = f"Fold {self.number}, {method.name}: "
            start, end = (_TRAINING_SHARE * count / len(methods) for count in (done, done + 1))
            tell = _titled(title, part_of(progress, start, end), warn, log)
            try:
                correctors[method.name] = self._fitter.corrector(method, self.number, *tell)
            except CBCTError as error:
                if ends_the_run(error):
                    raise
                self.untrained.append(method.name)
                warn(f"{title}It could not be trained. {error}")
        for done, place in enumerate(self.scores):
            fraction = _TRAINING_SHARE + (1 - _TRAINING_SHARE) * done / len(self.scores)
            wanted = {
                method.name: correctors[method.name] for method in self.missing(place) if method.name in correctors
            }
            if wanted:
                self._score(place, wanted, partial(progress, fraction, f"Fold {self.number}: Scoring"), warn)
                self._save()
        self.finished = True
        self._save()

    def _score(self, place: int, correctors: dict[str, Corrector], between: Callable[[], None], warn: Say) -> None:
        entry, found = self._fitter.library.entries[place], self.scores[place]
        scorer = None
        for name, correct in correctors.items():
            between()
            try:
                if not scorer:
                    scorer = Scorer(entry.case, self._fitter.keep_mismatch)
                    found |= {REFERENCE: scorer.reference(), UNCORRECTED: scorer.score(scorer.pair.cbct)}
                found[name] = scorer.score(unbordered(correct(scorer.scan)))
            except Exception as error:  # Whatever one case does, the others finish.
                if ends_the_run(error):
                    raise
                culprit = f" Method {name!r} failed on it." * bool(scorer)
                warn(f"Left out {case_name(entry, self._fitter.pairs)!r}.{culprit} {cause_of(error)}")
                if not scorer:
                    return

    def _save(self) -> None:
        cases = [{"case": place + 1, "rois": self.rois[place], "scores": found} for place, found in self.scores.items()]
        write_json(self.folder / SCORES, {"finished": self.finished, "untrained": self.untrained, "cases": cases})


def _titled(title: str, progress: Progress, warn: Say, log: Say) -> tuple[Progress, Say, Say]:
    return (
        lambda done, step: progress(done, title + step),
        lambda text: warn(title + text),
        lambda text: log(title + text),
    )
