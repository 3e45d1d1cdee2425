"""The one way in for a volume on disk."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import SimpleITK as sitk

from cbct_correction.errors import CBCTError
from cbct_correction.image.checks import check_image
from cbct_correction.io.formats import image_extension
from cbct_correction.io.image_files import read_image_file
from cbct_correction.io.quiet import quietly

if TYPE_CHECKING:
    from cbct_correction.io.dicom.files import DicomFile
    from cbct_correction.io.dicom.slices import DicomSlice


@dataclass(frozen=True)
class Volume:
    """An image as it was read, with its source."""

    image: sitk.Image
    source: "tuple[DicomSlice, ...] | None" = None
    """For DICOM, the file and header of each slice of `image`, in order."""
    path: Path = Path()
    """What it was read from."""
    files: "tuple[DicomFile, ...]" = field(default=(), repr=False)
    """If given, only these files under `path` were searched, and are searched for what belongs to the scan."""

    def tag(self, keyword: str) -> str:
        """A DICOM attribute as text, or nothing."""
        return str(self.source[0].get(keyword) or "").strip() if self.source else ""


def read_volume(path: str | Path, series: str | int | None = None, files: "Sequence[DicomFile]" = ()) -> Volume:
    """Read an image file, or a CT series from a DICOM folder, zip archive or multi-frame file.

    Values are as stored, after the file's own rescaling. Where there are several CT series, `series` chooses one by
    its number or SeriesInstanceUID. `files`, if given, spares the search of `path`. Whatever is not a whole 3D scan
    raises `CBCTError`.
    """
    path = Path(path).expanduser()
    try:
        with quietly():
            volume = _read(path, series, files)
        check_image(volume.image)
    except CBCTError as error:
        raise CBCTError(f"Cannot read '{path}'. {error}") from error
    except OSError as error:
        raise CBCTError(f"Cannot read '{path}'. {error.strerror or error}.") from error
    except MemoryError as error:
        raise CBCTError(f"Cannot read '{path}'. The image is too large for the free memory.") from error
    return volume


def _read(path: Path, series: str | int | None, files: "Sequence[DicomFile]") -> Volume:
    if not (files or path.exists()):
        raise CBCTError("The file or folder does not exist.")
    if not (files or path.is_dir()):
        if path.stat().st_size == 0:
            raise CBCTError("The file is empty.")
        if extension := image_extension(path):
            return Volume(read_image_file(path, extension), path=path)
    from cbct_correction.io.dicom.volume import read_dicom  # Image files are spared the import of pydicom.

    return Volume(*read_dicom(path, series, files), path, tuple(files))
