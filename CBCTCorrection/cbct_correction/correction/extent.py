"""What an extended volume records of its enlarged grid, and where its mask of borrowed voxels is kept."""

from dataclasses import dataclass
from typing import Self

from cbct_correction.errors import CBCTError


@dataclass(frozen=True)
class Extension:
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
