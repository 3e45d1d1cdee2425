"""Reads NRRD, NIfTI and MetaImage files, and notices the cut ones that ITK would fill with zeros."""

import gzip
import math
import struct
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory

import SimpleITK as sitk

from cbct_correction.errors import CBCTError
from cbct_correction.image.checks import check_grid, check_header
from cbct_correction.io.formats import IMAGE_IO, detached_data, text_header
from cbct_correction.io.record import Record

_CUT = "The file is cut short or damaged: its voxels cannot all be read."
_CHUNK_BYTES = 1 << 20


def read_image_file(path: Path, extension: str) -> sitk.Image:
    try:
        if IMAGE_IO[extension] == "NiftiImageIO":
            return _read_nifti(path)
        data = detached_data(path)
        if data and not data.is_file():
            raise CBCTError("The data file that this header names is missing, or the header is cut short.")
        reader = _open(path, extension)
        _check_text_format(path, data, _voxel_bytes(reader))
        return _load(reader)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise CBCTError(_CUT) from error


def _open(path: Path, extension: str) -> sitk.ImageFileReader:
    reader = sitk.ImageFileReader()
    reader.SetImageIO(IMAGE_IO[extension])
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
    except RuntimeError as error:
        raise CBCTError(f"The header is cut short, damaged or not that of a {extension} image.") from error
    check_header(reader)
    return reader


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


def _voxel_bytes(reader: sitk.ImageFileReader) -> int:
    return math.prod(reader.GetSize()) * sitk.Image([1, 1], reader.GetPixelID()).GetSizeOfPixelComponent()


def _read_nifti(path: Path) -> sitk.Image:
    if path.suffix == ".nii":
        reader = _open(path, ".nii")
        check_grid(reader.GetSize(), _nifti_spacing(path))
        if path.stat().st_size < _nifti_bytes(reader):
            raise CBCTError(_CUT)
        return _load(reader)
    # Left to itself ITK ignores a cut gzip stream, rejects mixed-case extensions, and takes the voxels of
    # scan.nii.gz from a scan.nii beside it. So it gets a plain copy.
    with path.open("rb") as stream, TemporaryDirectory() as folder:
        source = gzip.GzipFile(fileobj=stream) if stream.peek(2).startswith(b"\x1f\x8b") else stream
        plain = Path(folder, "plain.nii")
        plain.write_bytes(source.read(_CHUNK_BYTES))
        expected = _nifti_bytes(_open(plain, ".nii"))
        with plain.open("ab") as copy:
            while copy.tell() <= expected and (chunk := source.read(_CHUNK_BYTES)):
                copy.write(chunk)
        return _read_nifti(plain)


def _nifti_bytes(reader: sitk.ImageFileReader) -> int:
    # Not the reader's pixel type, which is float for scaled integers.
    voxel_bytes = math.prod(reader.GetSize()) * int(reader.GetMetaData("bitpix")) // 8
    return int(float(reader.GetMetaData("vox_offset"))) + voxel_bytes


def _nifti_spacing(path: Path) -> tuple[float, ...]:
    """As the header states it: ITK puts 1 mm in the place of zero, NaN and infinity."""
    with path.open("rb") as stream:
        header = stream.read(92)
    byte_order = "<" if header[0] else ">"  # The header opens with its own length, 348.
    return tuple(map(abs, struct.unpack_from(f"{byte_order}3f", header, 80)))


def _check_text_format(path: Path, data: Path | None, expected_bytes: int) -> None:
    """What ITK lets pass: an unknown spacing, an NRRD's wrong checksum, and a MetaImage's missing voxels."""
    fields, header_bytes = text_header(path)
    if not fields.keys() & {"spacings", "spacedirections", "elementspacing", "elementsize"}:
        raise CBCTError("The header states no voxel spacing.")
    if fields.get("dimension") == "3" and "nan" in fields.get("spacings", "").lower():
        raise CBCTError("The image's voxel spacing is not a number.")
    if not data and fields.get("datafile", fields.get("elementdatafile", "LOCAL")).upper() != "LOCAL":
        return  # One file per slice.
    data, start = (data, 0) if data else (path, header_bytes)
    if fields.get("encoding") in ("gz", "gzip") and fields.get("lineskip", "0") == "0":
        _inflated_bytes(data, start, expected_bytes)
    elif "elementdatafile" in fields and fields.get("binarydata", "").lower() != "false":
        packed = fields.get("compresseddata", "").lower().startswith(("t", "1"))
        found_bytes = _inflated_bytes(data, start, expected_bytes) if packed else data.stat().st_size - start
        if found_bytes < expected_bytes:
            raise CBCTError(_CUT)


def _inflated_bytes(path: Path, start: int, limit_bytes: int) -> int:
    """The unpacked size of a zlib or gzip stream, counted to just past the limit. Verifies its checksum."""
    count, inflater = 0, zlib.decompressobj(zlib.MAX_WBITS | 32)
    with path.open("rb") as stream:
        stream.seek(start)
        while count <= limit_bytes and not inflater.eof:
            if not (chunk := stream.read(_CHUNK_BYTES // 16)):
                raise CBCTError(_CUT)
            count += len(inflater.decompress(chunk))
    return count


def read_record(path: Path) -> Record | None:
    """The record in the header of an image file. None if it has none, or cannot be read."""
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
    except RuntimeError:
        return None
    return Record.of(reader)
