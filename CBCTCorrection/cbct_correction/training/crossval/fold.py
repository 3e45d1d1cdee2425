"""One fold: what it has scored, and the work that is left."""

from typing import Any

from cbct_correction.errors import CBCTError, cause_of, ends_the_run
from cbct_correction.training.crossval.design import SCORES, fold_folder, read_json, write_json
from cbct_correction.training.crossval.methods import REFERENCE, UNCORRECTED, StudyMethod
from cbct_correction.training.crossval.scoring import PairScorer, rois_digest
from cbct_correction.training.crossval.study import Corrector, CrossvalStudy
from cbct_correction.training.feedback import Feedback
from cbct_correction.training.validation import Scores

_TRAINING_SHARE = 0.9


class Fold:
    """As it is on disk now. A case or a method that fails is reported, and tried again by the next start."""

    def __init__(self, study: CrossvalStudy, number: int) -> None:
        self._study, self.number, self._path = study, number, fold_folder(study.run, number) / SCORES
        self.rois = {n: rois_digest(pair.case) for n, pair in enumerate(study.design.members) if pair.fold == number}
        saved: dict[str, Any] = read_json(self._path) if self._path.is_file() else {}
        cases = [case for case in saved.get("cases", ()) if case["rois"] == self.rois.get(case["case"] - 1)]
        self.scores: dict[int, dict[str, Scores]] = {place: {} for place in self.rois}
        """By a pair's place among the design's members, and by method."""
        self.scores |= {case["case"] - 1: case["scores"] for case in cases}
        self.untrained: list[str] = saved.get("untrained", [])
        self.finished = bool(saved.get("finished")) and len(cases) == len(self.rois)

    def pending(self) -> list[StudyMethod]:
        methods = self._study.design.methods
        return [method for method in methods if any(method.name not in found for found in self.scores.values())]

    def has_work(self) -> bool:
        return bool(self.pending()) or not self.finished

    def complete(self, feedback: Feedback) -> None:
        methods, correctors, self.untrained, self.finished = self.pending(), {}, [], False
        self._save()
        for done, method in enumerate(methods):
            share = (_TRAINING_SHARE * count / len(methods) for count in (done, done + 1))
            own = feedback.part(*share).titled(f"Fold {self.number}, {method.name}: ")
            try:
                correctors[method.name] = self._study.corrector(method, self.number, own)
            except CBCTError as error:
                if ends_the_run(error):
                    raise
                self.untrained.append(method.name)
                own.warn(f"It could not be trained. {error}")
        for done, (place, found) in enumerate(self.scores.items()):
            if wanted := {name: correct for name, correct in correctors.items() if name not in found}:
                self._score(place, wanted, feedback.part(_TRAINING_SHARE, 1), done / len(self.scores))
                self._save()
        self.finished = True
        self._save()

    def _score(self, place: int, correctors: dict[str, Corrector], feedback: Feedback, done: float) -> None:
        pair, found, scorer = self._study.design.members[place], self.scores[place], None
        for name, correct in correctors.items():
            feedback.progress(done, f"Fold {self.number}: Scoring")
            try:
                if not scorer:
                    scorer = PairScorer(pair.case, self._study.design.mismatch == "keep")
                    found |= {REFERENCE: scorer.reference(), UNCORRECTED: scorer.score(scorer.pair.cbct)}
                found[name] = scorer.score(correct(scorer.pair))
            except Exception as error:  # Whatever one case does, the others finish.
                if ends_the_run(error):
                    raise
                culprit = f" Method {name!r} failed on it." * bool(scorer)
                feedback.warn(f"Left out {pair.name!r}.{culprit} {cause_of(error)}")
                if not scorer:
                    return

    def _save(self) -> None:
        cases = [{"case": place + 1, "rois": self.rois[place], "scores": found} for place, found in self.scores.items()]
        write_json(self._path, {"finished": self.finished, "untrained": self.untrained, "cases": cases})
