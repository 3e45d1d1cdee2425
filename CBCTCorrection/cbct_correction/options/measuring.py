"""Options of measuring."""

from dataclasses import dataclass

from cbct_correction.options import Options, option

PATIENT_POSITIONS = ("HFS", "HFP", "FFS", "FFP", "HFDL", "HFDR", "FFDL", "FFDR")
ANONYMOUS_HELP = "Leave the patient's ID, the scan's date and the names of files and folders out of the report."


@dataclass(frozen=True)
class MeasureOptions(Options):
    """How `measure` compares. Each field is also a flag of the command, and a wrong value raises `CBCTError`.

    Example:
        >>> measure(cbct, ct, options=MeasureOptions(gas="exclude"))
    """

    region: str = option(
        "body", "What is compared: the body inside the field of view, or the whole image.", choices=("body", "whole")
    )
    gas: str = option(
        "keep", "Whether gas that only the scan or only the reference has is compared.", choices=("keep", "exclude")
    )
    roi_size_mm: float = option(10.0, "Edge of the cubes made from points and placed automatically.", limits=(1, 100))
    patient_position: str | None = option(
        None,
        "How the patient lay, for gantry angles. By default as in the DICOM, or else HFS.",
        choices=PATIENT_POSITIONS,
    )
    guided_by: str = option(
        "reference",
        "Which CT guided a guided correction. Scores against that CT, or a copy of it, are circular and are not "
        "judged. Choose another-ct only if the reference is a different scan.",
        choices=("reference", "another-ct"),
    )


@dataclass(frozen=True)
class Tolerances(Options):
    """What passes in `measure`. The defaults are our own, not a standard. A wrong value raises `CBCTError`.

    Example:
        >>> measure(cbct, ct, tolerances=Tolerances(max_mae_hu=50)).verdict(0)
    """

    max_me_hu: float = option(30.0, "Largest mean error that passes, of either sign.", limits=(0, 5000))
    max_mae_hu: float = option(80.0, "Largest mean absolute error that passes.", limits=(0, 5000))
    max_roi_error_hu: float = option(
        40.0, "Largest difference of an ROI's mean from the reference or its expected value.", limits=(0, 5000)
    )
    max_snu: float = option(
        0.05, "Largest spatial non-uniformity that passes, above the reference's own.", limits=(0, 5)
    )
    max_detail_change: float = option(0.2, "Largest share of fine structure lost or gained.", limits=(0, 5))
    min_anatomy: float = option(0.8, "Lowest correlation with the scan's coarser structure.", limits=(-1, 1))
    max_outline_shift_mm: float = option(2.0, "Farthest that the body outline may move.", limits=(0, 500))
    max_gas_shift_mm: float = option(4.0, "Farthest that a gas pocket may move.", limits=(0, 500))
    max_depth_error_mm: float = option(
        3.0, "Largest mean absolute error of the water-equivalent depth that passes.", limits=(0, 500)
    )
