"""The water-equivalent depths of a study's volumes, side by side."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cbct_correction.errors import CBCTError
from cbct_correction.evaluation.depth.density_table import DensityTable
from cbct_correction.evaluation.depth.rays import Rays
from cbct_correction.evaluation.study import Study
from cbct_correction.options.measuring import PATIENT_POSITIONS

DEPTH = "Water-equivalent depth"


@dataclass(frozen=True, eq=False)
class Depths:
    point_mm: np.ndarray
    """In LPS."""
    patient_position: str
    table_name: str
    mm: np.ndarray
    """[column of the measurement, gantry angle in degrees]. NaN where the ray crosses missing tissue."""

    def __str__(self) -> str:
        place = ", ".join(f"{mm:z.1f}" for mm in self.point_mm)
        setup = f"patient position {self.patient_position} and the densities of {self.table_name}"
        return f"{DEPTH} is from the skin to LPS ({place}) mm, with {setup}."

    def setup(self) -> dict[str, Any]:
        return {"point_mm": self.point_mm.tolist(), "patient_position": self.patient_position, "table": self.table_name}

    def by_angle(self, column: int) -> list[float | None]:
        return [None if np.isnan(mm) else mm for mm in self.mm[column].tolist()]


def compare_depths(study: Study, point_mm: np.ndarray, table: DensityTable, scanned_as: str = "") -> Depths:
    """`scanned_as` is the patient position in the CBCT's DICOM, which the study's options can overrule."""
    position = study.options.patient_position or (scanned_as if scanned_as in PATIENT_POSITIONS else "HFS")
    rays = [Rays(scan, point_mm, table, position) for scan in (*study.scans, study.reference) if scan]
    if not any(one.in_body for one in rays):
        place = ", ".join(f"{axis} {mm:z.1f}" for axis, mm in zip("LPS", point_mm, strict=True))
        raise CBCTError(f"The depth point ({place} mm) is not inside the body. L and P are Slicer's R and A, negated.")
    for index, one in enumerate(rays[: len(study.scans)]):
        if study.reference and index not in study.unscored:
            one.drop_cuts_shown_by(rays[-1])
        if index:
            one.drop_cuts_of(rays[0], index in study.guided)
    return Depths(point_mm, position, table.name, np.array([one.depths_mm for one in rays]))
