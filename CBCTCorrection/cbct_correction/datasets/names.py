"""What a scan's path tells of its patient and its day. Standard library only."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path

from cbct_correction.io.formats import image_extension

_CBCT = r"(?:kv.?)?cb.?ct|cone.?beam(?:.?ct)?|(?<![a-z])xvi(?![a-z])"
_CT = r"(?<![a-z])(?:p|plan|planning|replan|sim|re|ref).?ct(?![a-z])|(?<![a-z])ct(?:s|sim|plan)?(?![a-z])"
KIND_WORD = re.compile(f"(?P<cbct>{_CBCT})|{_CT}")
"""Finds the words for a CBCT and for a planning CT in a name that is in lower case."""
_DATE = re.compile(r"(?<!\d)((?:19|20)\d\d)([-_. ]?)(\d\d)\2(\d\d)(?=\D|$|\d{6}(?!\d))")


def split_path(relative: Path) -> tuple[str, list[str]]:
    """The patient's name, and the names that describe the scan, innermost first. All are in lower case.

    The patient is the first folder that is not just called ct or cbct. Without one, it is the start of the file's name.
    """
    parts = [part.casefold() for part in relative.parts]
    if extension := image_extension(relative):
        parts[-1] = parts[-1].removesuffix(extension)
    for depth, part in enumerate(parts):
        if extension and depth == len(parts) - 1:  # as in p1_ct.nii or ct/p1.nii
            return KIND_WORD.split(part)[0].strip(" _-."), parts[::-1]
        if not KIND_WORD.fullmatch(part.removesuffix("s")):
            return part, (parts[:depth] + parts[depth + 1 :])[::-1]
    return "", parts[::-1]


def date_in(names: Sequence[str]) -> date | None:
    """The first date in `names`. The year must come first, as 01-02-2024 can be either of two days."""
    for name in names:
        for year, _, month, day in _DATE.findall(name):
            with suppress(ValueError):
                return date(int(year), int(month), int(day))
    return None
