"""Which of a plan's RT Dose objects make up its dose for the whole course."""

from collections.abc import Sequence

import SimpleITK as sitk
from pydicom import Dataset

from cbct_correction.errors import CBCTError
from cbct_correction.image.grid import VoxelGrid
from cbct_correction.io.dicom.rtdose import read_dose
from cbct_correction.io.dicom.rtplan import TreatmentPlan


def course_dose(doses: Sequence[Dataset], plan: TreatmentPlan) -> sitk.Image | None:
    """In Gy: the plan's dose, or else the sum over its fraction groups or beams. None if there is no such whole."""
    usable = [dose for dose in doses if "Rows" in dose and dose.get("DoseUnits") == "GY"]
    physical, effective = (
        [dose for dose in usable if dose.get("DoseType") == kind] for kind in ("PHYSICAL", "EFFECTIVE")
    )
    usable = physical or effective
    groups = len(plan.header.get("FractionGroupSequence") or [None])
    for kind, count in (("PLAN", 1), ("FRACTION", groups), ("BEAM", len(plan.beams))):
        for suffix, repeats in (("", 1), ("_SESSION", plan.fractions)):
            parts = [dose for dose in usable if dose.get("DoseSummationType") == kind + suffix]
            covered = [part for dose in parts for part in _parts_in(dose, kind)]
            if len(covered) > len(set(covered)):
                raise CBCTError("The export holds several RT Doses for the same plan or beam. Keep only one of them.")
            if len(covered) >= count and (groups == 1 or not suffix):
                return _for_all_fractions(_sum(parts) * repeats, plan)
    return None


def _parts_in(dose: Dataset, kind: str) -> list[object]:
    """The beams or fraction groups whose dose it holds."""
    plans = dose.get("ReferencedRTPlanSequence") or []
    groups = [group for plan in plans for group in plan.get("ReferencedFractionGroupSequence") or []]
    beams = [beam.get("ReferencedBeamNumber") for group in groups for beam in group.get("ReferencedBeamSequence") or []]
    return {"BEAM": beams, "FRACTION": [one.get("ReferencedFractionGroupNumber") for one in groups]}.get(kind) or [None]


def _sum(parts: Sequence[Dataset]) -> sitk.Image:
    total = read_dose(parts[0])
    for part in map(read_dose, parts[1:]):
        if part.GetSize() != total.GetSize() or VoxelGrid.of(part).offset_in(VoxelGrid.of(total)) is None:
            raise CBCTError("The RT Doses of the plan's beams lie on different grids. Export the plan's total dose.")
        total += sitk.Resample(part, total)
    return total


def _for_all_fractions(dose: sitk.Image, plan: TreatmentPlan) -> sitk.Image:
    """Some systems store one fraction under a type that means all. The plan's beam doses give that away."""
    stated, highest = sum(beam.course_gy for beam in plan.beams), float(sitk.GetArrayViewFromImage(dose).max())
    is_one_fraction = highest < 0.6 * stated and 0.9 < highest * plan.fractions / stated < 1.7
    return dose * plan.fractions if is_one_fraction else dose
