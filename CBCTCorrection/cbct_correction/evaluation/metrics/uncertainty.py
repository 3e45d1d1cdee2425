"""The share of the body in which the network expects its own error to be large."""

from collections.abc import Iterator

from cbct_correction.evaluation.metrics import MetricInputs
from cbct_correction.evaluation.rows import Row
from cbct_correction.evaluation.study import Study
from cbct_correction.image.grid import resample

UNCERTAIN_HU = 50


def rows(inputs: MetricInputs) -> Iterator[Row]:
    if (percent := inputs.study.once(_uncertain_percent)) is not None:
        values = [*[None] * (len(inputs.study.scans) - 1), percent]
        yield Row(
            "Uncertainty", f"Body with an expected error above {UNCERTAIN_HU} HU", ("uncertain_percent",), values, "%"
        )


def _uncertain_percent(study: Study) -> float | None:
    """The share of the body inside the CBCT's field of view, since borrowed tissue has no estimate."""
    if study.uncertainty is None:
        return None
    uncertain = resample(study.uncertainty.hu > UNCERTAIN_HU, study.uncertainty.grid, study.grid)
    return 100 * float(uncertain[study.body].mean()) if study.body.any() else 0.0
