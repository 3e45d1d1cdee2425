"""The one way in for a volume on disk."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import SimpleITK as sitk

from cbct_correction.errors import CBCTError
from cbct_correction.image.checks import check_image
from cbct_correction.io.formats import folder_of, image_extension
from cbct_correction.io.image_files import read_image_file
from cbct_correction.io.quiet import quietly

if TYPE_CHECKING:
    from cbct_correction.io.dicom.files import DicomFile
    from cbct_correction.io.dicom.slices import DicomSlice


@dataclass(frozen=True)
class Volume:
    """An image as `read_volume` found it on disk.

    Attributes:
        image: The voxels and their grid. The values are those of the file, after its own slope and intercept.
        source: For DICOM, the slice behind each plane of `image`, with its pydicom `header`. Otherwise None.
        path: The file, folder or archive that was read.
        files: The only files under `path` that were considered, if the caller named any.
        resampled: Whether the slices had a mixed spacing. `source` then holds the nearest slice for each plane.

    Example:
        >>> volume = read_volume("export")
        >>> volume.image.GetSize(), volume.tag("PatientPosition")
        ((512, 512, 93), 'HFS')
    """

    image: sitk.Image
    source: "tuple[DicomSlice, ...] | None" = None
    path: Path = Path()
    files: "tuple[DicomFile, ...]" = field(default=(), repr=False)
    resampled: bool = False

    def tag(self, keyword: str) -> str:
        """The first slice's DICOM attribute of this keyword, as text. It is empty if there is none."""
        with quietly():
            return str(self.source[0].get(keyword) or "").strip() if self.source else ""

    def check_even_slices(self) -> None:
        """Raises `CBCTError` if it was resampled, which only a planning CT may be."""
        if self.resampled:
            raise CBCTError(f"Slices of '{self.path}' are missing or unevenly spaced, so it is no whole CBCT.")


def read_volume(path: str | Path, series: str | int | None = None, files: "Sequence[DicomFile]" = ()) -> Volume:
    """Reads a 3D scan from an image file or from DICOM.

    A planning CT whose slice spacing changes along the patient is resampled to its finest spacing.

    Args:
        path: An NRRD, NIfTI or MetaImage file; or a DICOM folder, zip archive, DICOMDIR or multi-frame file.
        series: The number or SeriesInstanceUID of the CT series to read, where there are several.
        files: The DICOM files to consider, if they are known already. `path` is then not searched.

    Returns:
        The image, with the DICOM headers that an export needs.

    Raises:
        CBCTError: The input is missing, damaged or too large, is not one whole CT volume, or holds several series
            and none was chosen. The message is one line that names the cause, and nothing about the patient.

    Example:
        >>> image = read_volume("cbct.nii.gz").image
        >>> second_scan = read_volume("export.zip", series="0.2")
    """
    path = Path(path).expanduser()
    try:
        volume = _read(folder_of(path), series, files)
        check_image(volume.image)
    except CBCTError as error:
        raise type(error)(f"Cannot read '{path}'. {error}") from error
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

    image, source, resampled = read_dicom(path, series, files)
    return Volume(image, source, path, tuple(files), resampled)
