"""What keeps an image from passing although its figures do: HU that nothing checked, or a body that is cut."""

from collections.abc import Iterator

from cbct_correction.evaluation.metrics import MetricInputs
from cbct_correction.evaluation.rows import Caveat, Verdict
from cbct_correction.evaluation.study import Study
from cbct_correction.image.field_of_view.fitting import TRUNCATION_NOTE

_AIR_UP_TO_HU = -900
"""Air stays air whatever the gain is, so it verifies nothing."""


def rows(inputs: MetricInputs) -> Iterator[Caveat]:
    study = inputs.study
    expected = [roi.expected_hu for roi in inputs.statistics if roi.expected_hu is not None]
    if study.reference is None and max(expected, default=_AIR_UP_TO_HU) <= _AIR_UP_TO_HU:
        text = "With no reference and no expected values, the accuracy of the HU was not checked."
        yield Caveat(text, Verdict.NOT_VERIFIED, range(len(study.scans)))
    if cut := study.once(_cut_images):
        yield Caveat(TRUNCATION_NOTE, Verdict.INCOMPLETE, cut)


def _cut_images(study: Study) -> list[int]:
    """A correction lacks what its scan lacks, unless a planning CT has extended it."""
    cut: list[int] = []
    for n, scan in enumerate(study.scans):
        if (0 in cut and n not in study.guided) or scan.field_of_view.cuts_body:
            cut.append(n)
    return cut
