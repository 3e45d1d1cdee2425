"""The one classifier that tells CBCTs from planning CTs. Standard library only, so that the panels can use it."""

import re
from collections.abc import Sequence
from enum import Enum
from typing import Any, Protocol

from cbct_correction.datasets.names import KIND_WORD
from cbct_correction.io.dicom.scanners import CONE_BEAM_MODEL
from cbct_correction.options.correction import BatchOptions

HEADER_KEYWORDS = ("Manufacturer", "ManufacturerModelName", "ScanOptions", "SpiralPitchFactor")
"""The DICOM attributes that are looked at. Descriptions are free text, and decide nothing."""

_FAN_BEAM_MODEL = re.compile(
    "aquilion|big bore|biograph|brilliance|discovery|emotion|lightspeed|optima|revolution|sensation|somatom", re.I
)
_NO_SCAN = re.compile(
    r"(?<![a-z])(?:dose|rtdose|(?:rt)?struct(?:ure)?(?:set)?|mask(?:ed)?|seg(?:ment(?:ation|ed)?)?"
    r"|label(?:map)?|contour|roi|corrected|synth(?:etic)?(?:ct)?|sct|fov)s?(?![a-z])"
)
_PROTOCOL = re.compile(
    r"(?:low|high|standard|full|half|small|medium|large|wide|extended).?(?:dose|fov)|fov.?\d{3}|no[nt].corrected"
)
"""Phrases that describe a scan, although they hold a word of `_NO_SCAN`."""


class Kind(Enum):
    CBCT = "CBCT"
    PLANNING_CT = "planning CT"
    CORRECTED = "already corrected"
    NO_SCAN = "named as a mask, a dose or the like"
    UNNAMED = "image file not named cbct"
    UNDECIDED = "undecided"


class Header(Protocol):
    """A pydicom data set, or a dictionary of the `HEADER_KEYWORDS`."""

    def get(self, keyword: str, /) -> Any: ...


def kind_of(
    names: Sequence[str], header: Header | None = None, scanners: BatchOptions | None = None, corrected: bool = False
) -> Kind:
    """What a scan is. A DICOM series goes by its scanner, and by its names only if that does not tell.

    Args:
        names: The name of its file or node, then those of its folders, innermost first.
        header: The DICOM attributes of one of its slices, or None for an image file.
        scanners: The scanners whose kind the user has stated.
        corrected: Whether it carries the record of a correction.
    """
    if corrected:
        return Kind.CORRECTED
    named = _kind_by_name(names)
    if header is None:
        return named
    by_scanner = _kind_by_scanner(header, scanners or BatchOptions())
    return named if by_scanner is Kind.UNDECIDED and named in (Kind.CBCT, Kind.PLANNING_CT) else by_scanner


def scanner_of(header: Header) -> str:
    return " ".join(f"{header.get('Manufacturer') or ''} {header.get('ManufacturerModelName') or ''}".split())


def _kind_by_scanner(header: Header, scanners: BatchOptions) -> Kind:
    scanner, model = scanner_of(header).casefold(), str(header.get("ManufacturerModelName"))
    cone, fan = (
        any(name.strip() in scanner for name in names.casefold().split(",") if name.strip())
        for names in (scanners.cbct_scanners, scanners.ct_scanners)
    )
    if not (cone or fan):
        helical = re.search("HELI|SPIRAL", str(header.get("ScanOptions")), re.I) or header.get("SpiralPitchFactor")
        cone, fan = bool(CONE_BEAM_MODEL.search(model)), bool(helical or _FAN_BEAM_MODEL.search(model))
    return Kind.UNDECIDED if cone == fan else Kind.CBCT if cone else Kind.PLANNING_CT


def _kind_by_name(names: Sequence[str]) -> Kind:
    for name in map(str.casefold, names):
        if _NO_SCAN.search(_PROTOCOL.sub("", name)):
            return Kind.NO_SCAN
        if kinds := {Kind.CBCT if word["cbct"] else Kind.PLANNING_CT for word in KIND_WORD.finditer(name)}:
            return kinds.pop() if len(kinds) == 1 else Kind.UNDECIDED
    return Kind.UNNAMED
