"""Reads NRRD, NIfTI and MetaImage files, and notices the cut ones that ITK would fill with zeros."""

import gzip
import math
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory

import SimpleITK as sitk

from cbct_correction.errors import CBCTError
from cbct_correction.io.checks import check_header
from cbct_correction.io.formats import IMAGE_IO, detached_data, text_header

_CUT = "The file is cut short or damaged: its voxels cannot all be read."
_CHUNK_BYTES = 1 << 20


def read_image_file(path: Path, extension: str) -> sitk.Image:
    try:
        if IMAGE_IO[extension] == "NiftiImageIO":
            return _read_nifti(path)
        data = detached_data(path)
        if data and not data.is_file():
            raise CBCTError("The data file that this header names is missing.")
        reader = _open(path, extension)
        if IMAGE_IO[extension] == "MetaImageIO":
            _check_meta_image(path, data, _voxel_bytes(reader))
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


def _check_meta_image(path: Path, data: Path | None, expected_bytes: int) -> None:
    fields, header_bytes = text_header(path)
    if not data and fields.get("elementdatafile", "").upper() != "LOCAL":
        return
    data, start = (data, 0) if data else (path, header_bytes)
    if fields.get("compresseddata", "").lower().startswith(("t", "1")):
        found, inflater = 0, zlib.decompressobj(zlib.MAX_WBITS | 32)
        with data.open("rb") as stream:
            stream.seek(start)
            while found <= expected_bytes and (chunk := stream.read(_CHUNK_BYTES // 16)):
                found += len(inflater.decompress(chunk))
        if found < expected_bytes or not inflater.eof:
            raise CBCTError(_CUT)
    elif fields.get("binarydata", "").lower() != "false" and data.stat().st_size - start < expected_bytes:
        raise CBCTError(_CUT)
