"""Writes a volume to an image file, whole or not at all."""

import errno
import re
import shutil
from contextlib import suppress
from pathlib import Path

import SimpleITK as sitk

from cbct_correction.image.checks import check_header
from cbct_correction.io.atomic import replacing
from cbct_correction.io.compression import write_gzip
from cbct_correction.io.formats import (
    DETACHED,
    IMAGE_IO,
    detached_data,
    mask_beside,
    output_extension,
    text_header,
)
from cbct_correction.io.itk_paths import copy_header, itk_can_open, scratch_folder
from cbct_correction.io.outputs import MASK_MARK, earlier_result
from cbct_correction.io.record import MARK_KEY

_NIFTI_TEXT_LIMITS = {"aux_file": 23, "ITK_FileNotes": 79}
_META_TEXT_LIMIT = 255
_NIFTI_HEADER_BYTES = 352


def write_volume(image: sitk.Image, output: Path, borrowed: sitk.Image | None = None) -> None:
    """Writes `image` in the format that the extension of `output` names. Only .nii.gz is compressed.

    The mask `borrowed` appears beside it. The mask of a result that it replaces is removed.
    """
    output = Path(output).expanduser()
    extension = output_extension(output)
    check_header(image)
    outdated = earlier_result(output)
    with replacing(output) as draft:
        _write(image, draft, extension)
        if borrowed is not None:
            borrowed.SetMetaData(MARK_KEY, MASK_MARK)
            _write(borrowed, mask_beside(draft), extension)
        written = {file.name for file in draft.parent.iterdir()}
    for file in outdated:
        if file.name not in written:
            file.unlink(missing_ok=True)


def _write(image: sitk.Image, draft: Path, extension: str) -> None:
    if itk_can_open(draft):
        _write_directly(image, draft, extension)
        return
    with scratch_folder() as folder:
        _write_directly(image, alias := folder / f"volume{extension}", extension)
        # Copied, because a file that is moved keeps the scratch folder's permissions on Windows.
        if extension in DETACHED:
            data = shutil.copyfile(alias.with_suffix(".raw"), draft.with_suffix(".raw"))
            copy_header(alias, draft, data.name)
        else:
            shutil.copyfile(alias, draft)


def _write_directly(image: sitk.Image, draft: Path, extension: str) -> None:
    plain_extension = extension.removesuffix(".gz")
    plain = draft.with_name(draft.name[: -len(extension)] + plain_extension)  # ITK wants lower case.
    whole = False
    with suppress(RuntimeError, FileNotFoundError):
        sitk.WriteImage(_with_storable_metadata(image, extension), str(plain), useCompression=False)
        whole = _voxel_bytes_in(plain) == sitk.GetArrayViewFromImage(image).nbytes  # ITK can miss a full disk.
    if not whole:
        with plain.open("ab") as stream:  # ITK gives no cause, so write again to get the system's error.
            stream.write(sitk.GetArrayViewFromImage(image).data)
        raise OSError(errno.EIO, "the file came out incomplete")
    if extension == plain_extension:
        plain.replace(draft)
    else:
        with draft.open("wb") as stream:
            write_gzip(plain.read_bytes(), stream)
        plain.unlink()


def _voxel_bytes_in(path: Path) -> int:
    if path.suffix in DETACHED:
        return (detached_data(path) or path).stat().st_size
    return path.stat().st_size - (_NIFTI_HEADER_BYTES if path.suffix == ".nii" else text_header(path)[1])


def _with_storable_metadata(image: sitk.Image, extension: str) -> sitk.Image:
    """`image` without the entries that would make ITK fail, or write a header that cannot be read."""
    entries = {key: image.GetMetaData(key) for key in image.GetMetaDataKeys()}
    kept = {key: value for key, value in entries.items() if _is_storable(key, value, extension)}
    if kept == entries:
        return image
    copy = sitk.GetImageFromArray(sitk.GetArrayViewFromImage(image))
    copy.CopyInformation(image)
    for key, value in kept.items():
        copy.SetMetaData(key, value.encode(errors="replace").decode())  # ITK takes only UTF-8.
    return copy


def _is_storable(key: str, value: str, extension: str) -> bool:
    if IMAGE_IO[extension] == "NiftiImageIO":
        return len(value) <= _NIFTI_TEXT_LIMITS.get(key, len(value))
    if IMAGE_IO[extension] == "MetaImageIO":
        return len(value) <= _META_TEXT_LIMIT and value.isprintable() and not re.search("[=:]", key)
    return True
