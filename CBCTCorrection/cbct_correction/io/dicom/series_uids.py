"""The UIDs by which other DICOM objects name a scan. Needs no pydicom, so that image files are spared its import."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from pydicom import Dataset

    from cbct_correction.io.reading import Volume


@dataclass(frozen=True)
class SeriesUids:
    """Empty, and false, for a scan that is not DICOM."""

    frame: str = ""
    images: frozenset[str] = frozenset()
    """SOP Instance UIDs. One is enough for a registration that lists them all."""

    @classmethod
    def of(cls, volume: "Volume | None") -> Self:
        return cls.of_headers(piece.header for piece in (volume and volume.source) or ())

    @classmethod
    def of_headers(cls, headers: "Iterable[Dataset]") -> Self:
        frames = {str(header.get("SOPInstanceUID")): header.get("FrameOfReferenceUID") for header in headers}
        return cls(str(next(iter(frames.values()), None) or ""), frozenset(frames))

    def __bool__(self) -> bool:
        return bool(self.frame or self.images)
