"""Water-equivalent depths, as a measurement holds them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

DEPTH = "Water-equivalent depth"
GANTRY_DEGREES = np.arange(360)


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
        return (
            f"to LPS ({place}) mm, with patient position {self.patient_position} and the densities of {self.table_name}"
        )

    def setup(self) -> dict[str, Any]:
        return {"point_mm": self.point_mm.tolist(), "patient_position": self.patient_position, "table": self.table_name}

    def by_angle(self, column: int) -> list[float | None]:
        return [None if np.isnan(mm) else mm for mm in self.mm[column].tolist()]
