"""What a finished run reports. Standard library only."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

_RIVALS = {"uncorrected": "no correction", "start": "the starting model"}


@dataclass(frozen=True)
class TrainingResult:
    model: Path
    step: int
    """At which the model was best."""
    comparison: dict[str, dict[str, float]]
    """`mae_hu`, `me_hu` and `ssim` on the validation patients, for `uncorrected`, `trained` and any `start`."""
    skipped: int
    """How many pairs could not be used."""
    notes: Sequence[str] = ()
    """What belongs with these figures, such as a loose alignment."""

    def table(self) -> str:
        titles = _RIVALS | {"trained": f"this model (step {self.step})"}
        rows = (
            f"{titles[name].removeprefix('the ').capitalize() + ':':27}"
            f"MAE {scores['mae_hu']:6.1f} HU, ME {scores['me_hu']:6.1f} HU, SSIM {scores['ssim']:.4f}"
            for name, scores in self.comparison.items()
        )
        return "\n".join([*rows, *self.notes])

    def warnings(self) -> list[str]:
        return [
            f"The trained model is no better than {title} on the validation patients."
            for name, title in _RIVALS.items()
            if name in self.comparison and self.comparison["trained"]["mae_hu"] >= self.comparison[name]["mae_hu"]
        ]
