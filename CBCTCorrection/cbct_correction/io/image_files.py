"""Reads NRRD, NIfTI and MetaImage files, and notices the cut ones that ITK would fill with zeros."""

import gzip
import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from cbct_correction.errors import CBCTError
from cbct_correction.image.checks import check_header
from cbct_correction.io.compression import inflate
from cbct_correction.io.formats import IMAGE_IO, data_file_field, detached_data, image_extension, text_header
from cbct_correction.io.itk_paths import for_itk, scratch_folder
from cbct_correction.io.nifti import NiftiFile
from cbct_correction.io.record import Record

_CUT = "The file is cut short or damaged: its voxels cannot all be read."
_DAMAGE_ERRORS = (EOFError, zlib.error, gzip.BadGzipFile)
_OTHER_ENCODINGS = {"bz2": "bzip2", "bzip2": "bzip2", "zstd": "Zstandard", "zrl": "zero-run-length"}


def read_image_file(path: Path, extension: str) -> sitk.Image:
    """The 3D image in a file of the format that `extension` names, whatever its values. Raises `CBCTError`."""
    try:
        return _read_nifti(path) if IMAGE_IO[extension] == "NiftiImageIO" else _read_text_format(path, extension)
    except _DAMAGE_ERRORS as error:
        raise CBCTError(_CUT) from error


def read_header(path: Path) -> sitk.ImageFileReader | None:
    """The grid, pixel type and metadata of an image file. None if it is no image file, or cannot be read."""
    try:
        if not ((extension := image_extension(path)) and path.is_file()):
            return None
        with _opened(path, extension) as reader:
            return reader
    except (CBCTError, OSError, *_DAMAGE_ERRORS):
        return None


def read_record(path: Path) -> Record | None:
    """The record in the header of an image file. None if it has none, or cannot be read."""
    return Record.of(header) if (header := read_header(path)) else None


@contextmanager
def _opened(path: Path, extension: str) -> Iterator[sitk.ImageFileReader]:
    """A reader that has read the header. It cannot go on to read a NIfTI file's voxels."""
    if IMAGE_IO[extension] == "NiftiImageIO":
        with scratch_folder() as folder:
            (folder / "header.nii").write_bytes(NiftiFile.open(path).header_for_itk())
            yield _reader(str(folder / "header.nii"), extension)
    else:
        with for_itk(path) as name:
            yield _reader(name, extension)


def _reader(name: str, extension: str) -> sitk.ImageFileReader:
    reader = sitk.ImageFileReader()
    reader.SetImageIO(IMAGE_IO[extension])
    reader.SetFileName(name)
    try:
        reader.ReadImageInformation()
    except RuntimeError as error:
        raise CBCTError(f"The header is cut short, damaged or not that of a {extension} image.") from error
    return reader


def _read_nifti(path: Path) -> sitk.Image:
    file = NiftiFile.open(path)
    with _opened(path, ".nii") as reader:
        check_header(reader)
        if not all(0 < step < math.inf for step in file.stated_spacing):
            raise CBCTError("The header states no valid voxel spacing.")
    return _image_of(file.voxels(math.prod(reader.GetSize())), reader)


def _read_text_format(path: Path, extension: str) -> sitk.Image:
    """NRRD or MetaImage."""
    fields, header_bytes = text_header(path)
    if encoding := _OTHER_ENCODINGS.get(fields.get("encoding", "").lower()):
        raise CBCTError(f"Its {encoding} compression cannot be read; save it uncompressed or with gzip.")
    if (data := detached_data(path)) and not data.is_file():
        raise CBCTError("The data file that this header names is missing, or the header is cut short.")
    with _opened(path, extension) as reader:
        check_header(reader)
        _check_spacing(fields)
        if data:
            return _checked_voxels(reader, fields, data, 0)
        in_one_file = data_file_field(fields).upper() == "LOCAL"
        return _checked_voxels(reader, fields, path, header_bytes) if in_one_file else _load(reader)


def _checked_voxels(reader: sitk.ImageFileReader, fields: dict[str, str], data: Path, start: int) -> sitk.Image:
    """ITK misses damage in compressed voxels, so those are unpacked here. It also misses a short MetaImage file."""
    dtype = sitk.GetArrayFromImage(sitk.Image([1, 1], reader.GetPixelID())).dtype
    size = math.prod(reader.GetSize()) * dtype.itemsize
    if not (fields.get("encoding") in ("gz", "gzip") or _is_true(fields, "compresseddata")):
        is_binary_meta = "elementdatafile" in fields and fields.get("binarydata", "").lower() != "false"
        if is_binary_meta and data.stat().st_size - start < size:
            raise CBCTError(_CUT)
        return _load(reader)
    if any(fields.get(key, "0") != "0" for key in ("lineskip", "byteskip", "headersize")):
        return _load(reader)
    big_endian = fields.get("endian") == "big" or _is_true(fields, "binarydatabyteordermsb", "elementbyteordermsb")
    with data.open("rb") as stream:
        stream.seek(start)
        return _image_of(inflate(stream, size).view(dtype.newbyteorder(">" if big_endian else "<")), reader)


def _is_true(fields: dict[str, str], *keys: str) -> bool:
    return any(fields.get(key, "").lower().startswith(("t", "1")) for key in keys)


def _check_spacing(fields: dict[str, str]) -> None:
    """ITK takes an unknown spacing for 1 mm."""
    if not fields.keys() & {"spacings", "spacedirections", "elementspacing", "elementsize"}:
        raise CBCTError("The header states no voxel spacing.")
    if fields.get("dimension") == "3" and "nan" in fields.get("spacings", "").lower():
        raise CBCTError("The image's voxel spacing is not a number.")


def _load(reader: sitk.ImageFileReader) -> sitk.Image:
    if reader.GetDimension() > 3:
        reader.SetExtractSize([*reader.GetSize()[:3], *[0] * (reader.GetDimension() - 3)])
    try:
        image = reader.Execute()
    except RuntimeError as error:
        if "allocate" in str(error):
            raise MemoryError from error
        raise CBCTError(_CUT) from error
    return sitk.VectorIndexSelectionCast(image, 0) if "vector" in image.GetPixelIDTypeAsString() else image


def _image_of(values: np.ndarray, header: sitk.ImageFileReader) -> sitk.Image:
    native = values.astype(values.dtype.newbyteorder("="), copy=False)
    image = sitk.GetImageFromArray(native.reshape(header.GetSize()[2::-1]))
    image.SetOrigin(header.GetOrigin()[:3])
    image.SetSpacing(header.GetSpacing()[:3])
    image.SetDirection(np.reshape(header.GetDirection(), (header.GetDimension(), -1))[:3, :3].ravel().tolist())
    for key in filter(str.isprintable, header.GetMetaDataKeys()):
        image.SetMetaData(key, header.GetMetaData(key).encode(errors="replace").decode())  # ITK takes only UTF-8.
    return image
