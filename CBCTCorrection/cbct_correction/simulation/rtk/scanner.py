"""A scanner, and the TOML file that describes it. Standard library only."""

import math
from dataclasses import dataclass, fields
from pathlib import Path

from cbct_correction.errors import CBCTError
from cbct_correction.io.settings import named_values, read_toml
from cbct_correction.options import Options, option

FORMAT_VERSION = 1
_BUNDLED = Path(__file__).with_name("scanners")
_MAX_FIELD_MM = 700
CENTRED_SHARE = 0.05
"""RTK takes a panel for centred, and does not weight it, if its offset is within this share of its width."""


@dataclass(frozen=True)
class Scanner(Options):
    """A scanner's geometry and beam. A setting whose default is None is required; the others give an ideal beam."""

    source_to_isocentre_mm: float = option(None, "", limits=(500.0, 3000))
    source_to_panel_mm: float = option(None, "", limits=(600.0, 5000))
    columns: int = option(None, "Pixels across the patient.", limits=(64, 4096))
    rows: int = option(None, "Pixels along the patient.", limits=(64, 4096))
    pixel_mm: float = option(None, "", limits=(0.05, 10))
    arc_degrees: float = option(None, "", limits=(180.0, 360))
    views: int = option(None, "", limits=(60, 2000))
    offset_mm: float = option(0.0, "The panel's sideways shift.", limits=(-1000, 1000))
    truncation_correction: float = option(0.0, "Ohnesorge's extension, as a share of the width.", limits=(0, 0.5))

    scatter: float = option(0.0, "", limits=(0, 1))
    scatter_width_mm: float = option(80.0, "", limits=(20, 500))
    scatter_removed: float = option(0.0, "", limits=(0, 1.2))
    hardening: float = option(0.0, "", limits=(-0.025, 0.025))
    bow_tie: float = option(0.0, "", limits=(0, 4))
    bow_tie_width_mm: float = option(120.0, "", limits=(20, 500))
    bow_tie_sag_mm: float = option(0.0, "", limits=(-10, 10))
    saturation: float = option(1.0, "", limits=(0.05, 1))
    lag: float = option(0.0, "", limits=(0, 0.1))
    photons_per_mm2: float = option(math.inf, "In one view's open beam, at the isocentre.", limits=(100, math.inf))
    variation: float = option(0.0, "How far scatter differs from scan to scan, as a share.", limits=(0, 0.9))

    def __post_init__(self) -> None:
        super().__post_init__()
        if missing := [entry.name for entry in fields(self) if getattr(self, entry.name) is None]:
            raise CBCTError(f"It does not give {', '.join(missing)}.")
        if self.source_to_panel_mm < self.source_to_isocentre_mm + self.field_mm / 2:
            raise CBCTError("source_to_panel_mm must exceed source_to_isocentre_mm by the field's radius at least.")
        if not 50 <= self.field_mm <= _MAX_FIELD_MM:
            raise CBCTError(f"Its field would be {self.field_mm:.0f} mm wide, and must be 50 to {_MAX_FIELD_MM} mm.")
        if abs(self.offset_mm) > 0.45 * self.width_mm:
            raise CBCTError(f"offset_mm must be within {0.45 * self.width_mm:.0f}, or the panel misses the isocentre.")
        if self.half_fan and self.arc_degrees < 360:
            raise CBCTError("An offset panel needs arc_degrees = 360.")
        if self.arc_degrees < (least := 180 + 2 * math.degrees(self._half_fan_angle) + self.arc_degrees / self.views):
            raise CBCTError(f"arc_degrees must be at least {math.ceil(least)}: half a turn and the fan.")

    @property
    def width_mm(self) -> float:
        return self.columns * self.pixel_mm

    @property
    def magnification(self) -> float:
        return self.source_to_panel_mm / self.source_to_isocentre_mm

    @property
    def half_fan(self) -> bool:
        return abs(self.offset_mm) > CENTRED_SHARE * self.width_mm

    @property
    def field_mm(self) -> float:
        """The diameter of the field of view."""
        return 2 * self.source_to_isocentre_mm * math.sin(self._half_fan_angle)

    @property
    def _half_fan_angle(self) -> float:
        reach_mm = self.width_mm / 2 + abs(self.offset_mm) * (1 if self.half_fan else -1)
        return math.atan(reach_mm / self.source_to_panel_mm)


def bundled_scanners() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_BUNDLED.glob("*.toml"))}


def find_scanner(name: str | Path) -> Path:
    bundled = bundled_scanners()
    path = bundled.get(str(name).lower(), Path(name).expanduser())
    if not path.is_file():
        raise CBCTError(f"There is no scanner '{name}'. Give a TOML file, or one of {', '.join(bundled)}.")
    return path


def read_scanner(path: Path) -> Scanner:
    values, problems = named_values(read_toml(path), [entry.name for entry in fields(Scanner)], FORMAT_VERSION)
    try:
        if problems:
            raise CBCTError(" ".join(problems))
        return Scanner(**values)
    except CBCTError as error:
        raise CBCTError(f"In '{path}': {error}") from error
