"""Tells CBCTs from planning CTs, which both have Modality CT. Descriptions are free text, and decide nothing."""

import re
from enum import Enum
from pathlib import Path

from pydicom import Dataset

from cbct_correction.io.dicom.attributes import is_ours
from cbct_correction.io.formats import image_extension
from cbct_correction.io.image_files import read_record
from cbct_correction.options.correction import BatchOptions

_CONE_BEAM_MODEL = re.compile(r"cone.?beam|cbct|on.board imager|patient verification|\b(obi|pva|xvi)\b", re.I)
_FAN_BEAM_MODEL = re.compile(
    "aquilion|big bore|biograph|brilliance|discovery|emotion|lightspeed|optima|revolution|sensation|somatom", re.I
)


class Kind(Enum):
    CBCT = "CBCT"
    PLANNING_CT = "planning CT"
    OURS = "already corrected"
    OTHER_FILE = "image file not named cbct"
    UNDECIDED = "undecided"


def scanner_of(header: Dataset) -> str:
    return " ".join(f"{header.get('Manufacturer') or ''} {header.get('ManufacturerModelName') or ''}".split())


def kind_of_series(header: Dataset, options: BatchOptions) -> Kind:
    if is_ours(header):
        return Kind.OURS
    scanner, model = scanner_of(header).casefold(), str(header.get("ManufacturerModelName"))
    cone, fan = (
        any(name.strip() in scanner for name in names.casefold().split(",") if name.strip())
        for names in (options.cbct_scanners, options.ct_scanners)
    )
    if not (cone or fan):
        helical = re.search("HELI|SPIRAL", str(header.get("ScanOptions")), re.I) or header.get("SpiralPitchFactor")
        cone, fan = bool(_CONE_BEAM_MODEL.search(model)), bool(helical or _FAN_BEAM_MODEL.search(model))
    return Kind.UNDECIDED if cone == fan else Kind.CBCT if cone else Kind.PLANNING_CT


def stem_of(path: Path) -> str:
    return path.name.lower().removesuffix(image_extension(path) or "")


def kind_of_file(path: Path) -> Kind:
    """An image file names no scanner, so only the name that paired data sets give their CBCTs counts."""
    if not re.fullmatch(r"cbct[-_ ]?\d*", stem_of(path)):
        return Kind.OTHER_FILE
    return Kind.OURS if read_record(path) else Kind.CBCT
