"""Writes a volume to an image file, whole or not at all, and never over an input."""

import errno
import gzip
import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import SimpleITK as sitk

from cbct_correction.errors import CBCTError
from cbct_correction.io.atomic import check_writable_beside, replacing
from cbct_correction.io.checks import check_header
from cbct_correction.io.formats import EXTENSIONS, IMAGE_IO, detached_data, image_extension, text_header
from cbct_correction.io.quiet import quietly

_DETACHED = (".nhdr", ".mhd")
_NIFTI_TEXT_LIMITS = {"aux_file": 23, "ITK_FileNotes": 79}
_META_TEXT_LIMIT = 255
_NIFTI_HEADER_BYTES = 352


def check_output(output: Path, inputs: Sequence[Path]) -> None:
    """Raise `CBCTError` if `write_volume` could not write `output`, or would overwrite one of `inputs`."""
    output = Path(output).expanduser()
    _check_targets([output, output.with_suffix(".raw")] if _extension(output) in _DETACHED else [output], inputs)


def check_document(output: Path, suffix: str, inputs: Sequence[Path]) -> None:
    """The same for a report or a table. Demanding its `suffix` keeps a slip from replacing some other scan."""
    if output.suffix.lower() != suffix:
        raise CBCTError(f"Cannot write '{output}': the name must end in {suffix}.")
    _check_targets([output], inputs)


def _check_targets(targets: Sequence[Path], inputs: Sequence[Path]) -> None:
    output = targets[0]
    try:
        # Resolved, because new/../scan.nrrd exists only once new/ has been created.
        for target in filter(Path.exists, (Path(os.path.realpath(target)) for target in targets)):
            if any(target.samefile(file) for path in inputs for file in _files_at_risk(Path(path), target)):
                raise CBCTError(f"Writing '{output}' would overwrite the input; choose another name.")
            if not target.is_file():
                raise CBCTError(f"Cannot write '{output}': a folder or device has that name.")
            if not os.access(target, os.W_OK):
                raise CBCTError(f"Cannot write '{output}': the file is read-only.")
        check_writable_beside(output)
    except OSError as error:
        raise CBCTError(f"Cannot write '{output}': {error.strerror}.") from error


def write_volume(image: sitk.Image, output: Path, beside: Mapping[str, sitk.Image] = {}) -> None:
    """Write `image` in the format that the extension of `output` names. Only .nii.gz is compressed.

    The images of `beside` appear with it under their names, which have the same extension.
    """
    output = Path(output).expanduser()
    extension = _extension(output)
    check_header(image)
    with replacing(output) as draft:
        for name, content in {**beside, draft.name: image}.items():
            _write(content, draft.with_name(name), extension)


def _write(image: sitk.Image, draft: Path, extension: str) -> None:
    plain_extension = extension.removesuffix(".gz")
    plain = draft.with_name(draft.name[: -len(extension)] + plain_extension)  # ITK wants lower case.
    whole = False
    with quietly(), suppress(RuntimeError, CBCTError, FileNotFoundError):
        sitk.WriteImage(_with_storable_metadata(image, extension), str(plain), useCompression=False)
        whole = _voxel_bytes_in(plain) == sitk.GetArrayViewFromImage(image).nbytes  # ITK can miss a full disk.
    if not whole:
        with plain.open("ab") as stream:  # ITK gives no cause, but the system does.
            stream.write(sitk.GetArrayViewFromImage(image).data)
        raise OSError(errno.EIO, "the file came out incomplete")
    if extension == plain_extension:
        plain.replace(draft)
    else:
        with plain.open("rb") as source, gzip.GzipFile(draft, "wb", compresslevel=1, mtime=0) as packed:
            shutil.copyfileobj(source, packed)
        plain.unlink()


def _voxel_bytes_in(path: Path) -> int:
    if path.suffix in _DETACHED:
        return (detached_data(path) or path).stat().st_size
    return path.stat().st_size - (_NIFTI_HEADER_BYTES if path.suffix == ".nii" else text_header(path)[1])


def _extension(output: Path) -> str:
    extension = image_extension(output)
    if not extension:
        raise CBCTError(f"Cannot write '{output}': the name must end in an image extension ({EXTENSIONS}).")
    if extension in _DETACHED and "%" in output.name:
        raise CBCTError(f"Cannot write '{output}': in a {extension} header, a % in the name means a list of files.")
    return extension


def _with_storable_metadata(image: sitk.Image, extension: str) -> sitk.Image:
    """`image` without the entries that would make ITK fail, or write a header that cannot be read."""
    entries = {key: image.GetMetaData(key) for key in image.GetMetaDataKeys()}
    kept = {key: value for key, value in entries.items() if _is_storable(key, value, extension)}
    if kept == entries:
        return image
    copy = sitk.GetImageFromArray(sitk.GetArrayViewFromImage(image))
    copy.CopyInformation(image)
    for key, value in kept.items():
        copy.SetMetaData(key, value)
    return copy


def _is_storable(key: str, value: str, extension: str) -> bool:
    if IMAGE_IO[extension] == "NiftiImageIO":
        return len(value) <= _NIFTI_TEXT_LIMITS.get(key, len(value))
    if IMAGE_IO[extension] == "MetaImageIO":
        return len(value) <= _META_TEXT_LIMIT and value.isprintable() and not re.search("[=:]", key)
    return True


def _files_at_risk(path: Path, target: Path) -> Iterator[Path]:
    """The files of the input `path` that the existing file `target` might be."""
    path = path.expanduser()
    if path.is_file():
        yield from filter(Path.exists, (path, detached_data(path) or path))
    elif path.is_dir():
        from cbct_correction.io.dicom.files import files_under, is_dicom

        # An earlier result may lie in the DICOM folder, and may be replaced.
        if target.is_file() and is_dicom(target):
            yield from files_under(path)
