"""What the path of an image file tells: whose it is, what kind of scan, and of which day."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path

from cbct_correction.datasets.kinds import Kind
from cbct_correction.io.formats import image_extension

_CBCT = r"(?:kv.?)?cb.?ct|cone.?beam(?:.?ct)?|(?<![a-z])xvi"
_CT = r"(?<![a-z])(?:p|plan|planning|replan|sim|re|ref).?ct(?![a-z])|(?<![a-z])ct(?:s|sim|plan)?(?![a-z])"
_ROLE = re.compile(f"(?P<cbct>{_CBCT})|{_CT}")
_NO_SCAN = re.compile(
    r"(?<![a-z])(?:(?<!low.)dose|rtdose|(?:rt)?struct|mask|seg|label|contour|roi|corrected|synth|sct|fov)"
)
_DATE = re.compile(r"(?<!\d)((?:19|20)\d\d)([-_. ]?)(\d\d)\2(\d\d)(?=\D|$|\d{6}(?!\d))")


def split_path(relative: Path) -> tuple[str, list[str]]:
    """The patient's name, and the names that describe the scan, innermost first. All in lower case."""
    parts = [part.casefold() for part in relative.parts]
    if extension := image_extension(relative):
        parts[-1] = parts[-1].removesuffix(extension)
    for depth, part in enumerate(parts):
        if extension and depth == len(parts) - 1:  # It has no folder, as in p1_ct.nii or ct/p1.nii.
            return _ROLE.split(part)[0].strip(" _-."), parts[::-1]
        if not _ROLE.fullmatch(part.removesuffix("s")):
            return part, (parts[:depth] + parts[depth + 1 :])[::-1]
    return "", parts[::-1]


def kind_in(names: Sequence[str]) -> Kind | None:
    """`OTHER_FILE` for what is named as a mask or the like, and None if the names say nothing."""
    for name in names:
        if _NO_SCAN.search(name):
            return Kind.OTHER_FILE
        if kinds := {Kind.CBCT if word["cbct"] else Kind.PLANNING_CT for word in _ROLE.finditer(name)}:
            return kinds.pop() if len(kinds) == 1 else Kind.UNDECIDED
    return None


def date_in(names: Sequence[str]) -> date | None:
    """Only with the year first, as 01-02-2024 can be either of two days."""
    for name in names:
        for year, _, month, day in _DATE.findall(name):
            with suppress(ValueError):
                return date(int(year), int(month), int(day))
    return None
