"""The record that a corrected volume carries, in every format. Standard library only, so that Slicer can use it.

NRRD and MetaImage hold all of it as header entries. NIfTI and DICOM hold its mark: one line that says whether the body
is cut, whether streaks were removed, and which CT was the guide.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from itertools import count, takewhile
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import quote, unquote

from cbct_correction.errors import CBCTError
from cbct_correction.options import SOFTWARE

if TYPE_CHECKING:
    import SimpleITK as sitk

MARK_KEY = "ITK_FileNotes"
"""ITK keeps this entry in NIfTI's description, which has room for 79 characters."""

_PREFIX = "cbct_correction_"
_CORRECTED, _CUT, _DESTREAKED, _GUIDED = f"Corrected by {SOFTWARE}.", " Cut.", " Destreaked.", " Guided by planning CT"


@dataclass(frozen=True)
class Record:
    """What was done to a volume, and what its user should know.

    Example:
        >>> record = Record.of(correct(image))
        >>> record.truncated, record.notes
        (True, ('The field of view cuts the body. ...',))
    """

    model: str = ""
    model_sha256: str = ""
    truncated: bool = False
    """Whether the field of view cuts the body."""
    scan_checksum: str = ""
    checksum: str = ""
    """Of the result's voxels. With the scan's, it lets an export know both again. A mark has neither."""
    guide: str = ""
    """The fingerprint of the planning CT that guided the correction."""
    extension: str = ""
    """If the grid was enlarged, its `GridExtension` as text."""
    destreaked: bool = False
    device: str = ""
    """Where the network ran: cpu or cuda."""
    input_offset_hu: int = 0
    """1000 if the scan was stored as HU + 1000."""
    notes: tuple[str, ...] = ()
    """Sentences that the user should read."""

    @classmethod
    def of(cls, image: "sitk.Image | sitk.ImageFileReader") -> Self | None:
        """The record of `image`, or None if it is not the result of a correction."""
        return cls.from_entries({key: image.GetMetaData(key) for key in image.GetMetaDataKeys()})

    @classmethod
    def from_entries(cls, entries: Mapping[str, str]) -> Self | None:
        if _PREFIX + "truncated" not in entries:
            return cls.from_text(mark) if (mark := entries.get(MARK_KEY, "")).startswith(_CORRECTED) else None
        values: dict[str, Any] = {}
        for entry in fields(cls):
            if (text := entries.get(_PREFIX + entry.name)) is not None:
                values[entry.name] = _parsed(text, type(entry.default))
        keys = takewhile(entries.__contains__, (f"{_PREFIX}note_{number}" for number in count(1)))
        return replace(cls(**values), notes=tuple(unquote(entries[key]) for key in keys))

    @classmethod
    def from_text(cls, text: str) -> Self:
        """From a mark, or from the Series Description and Derivation Description of DICOM that we wrote."""
        model, guide = re.search(r"Model (.*), SHA-256 (\w*)\.", text), re.search(rf"{_GUIDED} (\w+)\.", text)
        mark = text.rpartition(_CORRECTED)[2]
        return cls(
            model=model[1] if model else "",
            model_sha256=model[2] if model else "",
            truncated=_CUT in mark or text.startswith("TRUNCATED "),
            guide=guide[1] if guide else "",
            destreaked=_DESTREAKED in mark,
        )

    def mark(self) -> str:
        guided = f"{_GUIDED} {self.guide}." if self.guide else ""
        return _CORRECTED + _CUT * self.truncated + _DESTREAKED * self.destreaked + guided

    def entries(self) -> dict[str, str]:
        """As header entries. They are quoted, because a header holds only one line of ASCII for each."""
        values = {entry.name: getattr(self, entry.name) for entry in fields(self) if entry.name != "notes"}
        texts = {
            name: quote(value) if isinstance(value, str) else str(value).lower()
            for name, value in values.items()
            if value or name == "truncated"
        }
        texts |= {f"note_{number}": quote(note, safe=" ,") for number, note in enumerate(self.notes, 1)}
        return {_PREFIX + name: text for name, text in texts.items()} | {MARK_KEY: self.mark()}

    def store_on(self, image: "sitk.Image") -> None:
        for key, text in self.entries().items():
            image.SetMetaData(key, text)


@dataclass(frozen=True)
class GridExtension:
    """What an export must know of an enlarged grid."""

    start: tuple[int, ...]
    """The index of the scan's first voxel, as (i, j, k) of axial slices in LPS order."""
    mask_checksum: str

    @classmethod
    def parse(cls, text: str) -> Self:
        *start, mask_checksum = text.split("_")
        if len(start) != 3 or not all(map(str.isdecimal, start)):
            raise CBCTError("The volume's record of its extension is damaged. Correct the scan again.")
        return cls(tuple(map(int, start)), mask_checksum)

    def __str__(self) -> str:
        return "_".join(map(str, (*self.start, self.mask_checksum)))


def _parsed(text: str, kind: type) -> object:
    if kind is int:
        return int(text) if text.isdecimal() else 0
    return text != "false" if kind is bool else unquote(text)
