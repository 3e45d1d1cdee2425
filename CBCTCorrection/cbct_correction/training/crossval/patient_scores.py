"""The folds' scores, brought together by patient."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from cbct_correction.errors import CBCTError
from cbct_correction.evaluation.metrics.agreement import AGREEMENT_LABELS
from cbct_correction.training.crossval.design import StudyDesign
from cbct_correction.training.crossval.fold import Fold
from cbct_correction.training.crossval.methods import REFERENCE, UNCORRECTED
from cbct_correction.training.data.cohort import alignment_notes

_LABELS = AGREEMENT_LABELS | {
    "detail": ("Fine structure kept", 2),
    "anatomy": ("Correlation of anatomy", 2),
    "snu": ("SNU of {}", 3),
    "hu": ("Mean of {} (HU)", 1),
    "error": ("Absolute error of {} (HU)", 1),
    "cnr": ("CNR of {}", 2),
}


@dataclass(frozen=True)
class PatientMetric:
    key: str
    values: np.ndarray
    """[method, patient]: each patient's mean over the scans in which every method has this metric."""
    reference: np.ndarray | None
    """The CT's own, for the same patients."""

    @property
    def kind(self) -> str:
        return self.key.partition("/")[0]

    @property
    def label(self) -> str:
        return _LABELS[self.kind][0].format(self.key.partition("/")[2])

    def spelled(self, value: float) -> str:
        return f"{value:z.{_LABELS[self.kind][1]}f}"

    def mean_and_sd(self, values: np.ndarray) -> str:
        return self.spelled(values.mean()) + (f" ± {self.spelled(values.std(ddof=1))}" if len(values) > 1 else "")

    def median_and_iqr(self, values: np.ndarray) -> str:
        return f"{self.spelled(np.median(values))} ({self.spelled(stats.iqr(values))})"


class PatientScores:
    """Only what can be compared like with like: methods that every fold trained, on cases that all of them scored."""

    def __init__(self, design: StudyDesign, folds: Sequence[Fold]) -> None:
        self.design = design
        untrained = {name for fold in folds for name in fold.untrained}
        self.methods = [method for method in design.methods if method.name not in untrained]
        self.names = [UNCORRECTED, *(method.name for method in self.methods)]
        self.by_pair = dict(sorted((place, found) for fold in folds for place, found in fold.scores.items()))
        self.places = [place for place, found in self.by_pair.items() if found.keys() >= set(self.names)]
        self.own_rois = sum(bool(fold.rois.get(place)) for fold in folds for place in self.places)
        self.cut_widths = sum(design.members[place].width_is_cut for place in self.places)
        self.notes = alignment_notes([design.members[place] for place in self.places], "scored")
        self.problems = [f"Method {name!r} could not be trained in every fold." for name in sorted(untrained)]
        if not (self.methods and self.places):
            raise CBCTError(" ".join([*self.problems, "No method has scores to report."]))
        if unscored := len(self.by_pair) - len(self.places):
            self.problems.append(f"{unscored} of the pairs could not be scored.")
        self.keys = sorted(
            {key for found in self.by_pair.values() for key in found.get(UNCORRECTED, ())},
            key=lambda key: (list(_LABELS).index(key.partition("/")[0]), key),
        )
        self.metrics = {key: metric for key in self.keys if (metric := self._metric(key))}
        self.widths_mm = self._by_patient({place: [design.members[place].width_mm] for place in self.places})[0]

    def text(self) -> str:
        shown = [metric for key in ("mae", "psnr", "ssim", "ncc") if (metric := self.metrics.get(key))]
        rows = [["", *(metric.label for metric in shown)]]
        for index, name in enumerate(self.names):
            # Not every console has the sign.
            rows.append([name, *(metric.mean_and_sd(metric.values[index]).replace("±", "+-") for metric in shown)])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
        return "\n".join([f"Mean and SD over {len(self.widths_mm)} held-out patients:", *lines, *self.notes])

    def _metric(self, key: str) -> PatientMetric | None:
        places = [place for place in self.places if all(key in self.by_pair[place][name] for name in self.names)]
        if not places:
            return None
        has_reference = all(key in self.by_pair[place][REFERENCE] for place in places)
        names = [*self.names, *[REFERENCE] * has_reference]
        values = self._by_patient({place: [self.by_pair[place][name][key] for name in names] for place in places})
        return PatientMetric(key, values[: len(self.names)], values[-1] if has_reference else None)

    def _by_patient(self, cases: dict[int, list[float]]) -> np.ndarray:
        patients = defaultdict(list)
        for place, row in cases.items():
            patients[self.design.members[place].patient].append(row)
        return np.array([np.mean(rows, axis=0) for rows in patients.values()]).T
