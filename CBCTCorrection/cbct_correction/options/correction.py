"""Options of correcting and of writing the result."""

import re
from dataclasses import dataclass, fields

from cbct_correction.errors import CBCTError
from cbct_correction.options import DEVICES, PLAIN_TEXT, SOFTWARE, Options, option


@dataclass(frozen=True)
class CorrectionOptions(Options):
    """Where and how the network runs, and whether streaks are removed too.

    Example:
        >>> corrected = correct(image, options=CorrectionOptions(device="cpu", destreak=True))
    """

    device: str = option("auto", "Where the network runs. auto takes a CUDA GPU if that ends sooner.", choices=DEVICES)
    overlap: float | None = option(
        None, "Share of a patch that overlaps its neighbour. Each network has its own default.", limits=(0.0, 0.9)
    )
    blend: str = option(
        "tapered", "How overlapping patches are averaged. tapered hides their edges.", choices=("tapered", "uniform")
    )
    tiling: str = option(
        "standard",
        "harms runs res-cycle-gan as published: 78x78x2 overlap, averaged equally.",
        choices=("standard", "harms"),
    )
    destreak: bool = option(False, "Also remove streaks and noise. This redraws the scan, and the result says so.")


@dataclass(frozen=True)
class EquipmentOptions(Options):
    """What an exported series names as its scanner. Planning systems choose the density curve by it."""

    manufacturer: str = option(SOFTWARE, "Manufacturer in DICOM output.", limits=(1, 64))
    equipment_model: str = option("Corrected CBCT", "Manufacturer's Model Name in DICOM output.", limits=(1, 64))
    station_name: str = option(SOFTWARE, "Station Name in DICOM output.", limits=(1, 16))
    serial_number: str = option(SOFTWARE, "Device Serial Number in DICOM output.", limits=(1, 64))

    def __post_init__(self) -> None:
        for entry in fields(self):
            text, (fewest, most) = getattr(self, entry.name), entry.metadata["limits"]
            if not re.fullmatch(f"[{PLAIN_TEXT}]{{{fewest},{most}}}", text) or text.isspace():
                raise CBCTError(f"{entry.name} must be {fewest} to {most} ASCII characters, without a backslash.")


@dataclass(frozen=True)
class BatchOptions(Options):
    cbct_scanners: str = option("", "Makers or models, separated by commas, whose series are all CBCTs.")
    ct_scanners: str = option("", "Makers or models, separated by commas, whose series are all planning CTs.")
