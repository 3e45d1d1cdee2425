"""What the panels say about results, and in which colour. No Qt."""

from enum import Enum
from typing import TYPE_CHECKING

import slicer

from cbct_correction.evaluation.rows import Verdict
from CBCTCorrectionLib.scene.alignment import guideMovement
from CBCTCorrectionLib.scene.results import recordOf

if TYPE_CHECKING:
    from cbct_correction.evaluation.summary import Summary


class Tone(Enum):
    """Colours as RGB. They are drawn translucent, which suits both the light and the dark theme."""

    INFO = (128, 128, 128)
    SUCCESS = (46, 160, 67)
    WARNING = (230, 150, 0)
    ERROR = (220, 50, 47)


def toneOf(verdict: str) -> Tone:
    """Only a pass is green."""
    return Tone.SUCCESS if verdict == Verdict.PASS else Tone.ERROR if verdict == Verdict.FAIL else Tone.WARNING


def describeResult(corrected: slicer.vtkMRMLScalarVolumeNode) -> tuple[str, Tone]:
    """What was done to make a volume. It is never green, as nothing has checked its HU yet."""
    record = recordOf(corrected)
    assert record is not None
    lines = [corrected.GetName(), f"Model {record.model}, run on the {'GPU' if record.device == 'cuda' else 'CPU'}."]
    if moved := guideMovement(corrected):
        lines.append(describeMovement(*moved))
    if record.extension:
        lines.append("The orange outline shows what was borrowed from the CT.")
    lines.append("Its HU are not verified: the Measure tab can check them.")
    return f"{lines[0]}\n{' '.join(lines[1:])}", Tone.INFO


def describeMovement(distanceMm: float, degrees: float) -> str:
    return f"Registration moved the planning CT by {distanceMm:.1f} mm and {degrees:.1f}\N{DEGREE SIGN}."


def describeVerdict(summary: "Summary") -> tuple[str, Tone]:
    """The verdict on the last image, with its reasons. That is the corrected volume if there is one."""
    judged, name = summary["verdicts"][-1], summary["columns"][len(summary["verdicts"]) - 1]
    reasons = [f"\N{BULLET} {reason}" for reason in judged["reasons"]]
    return "\n".join([f"{name}: {judged['verdict']}, {judged['checks']}.", *reasons]), toneOf(judged["verdict"])


def shortened(lines: list[str], most: int) -> list[str]:
    return lines if len(lines) <= most + 1 else [*lines[:most], f"There are {len(lines) - most} more."]
