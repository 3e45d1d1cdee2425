"""Checks, before any work, that an output can be written and that writing it destroys nothing."""

import gzip
import os
import re
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from cbct_correction.errors import CBCTError
from cbct_correction.io.atomic import check_writable_beside
from cbct_correction.io.formats import DETACHED, detached_data, image_extension, mask_beside, output_extension

MASK_MARK = "Voxels that CBCTCorrection borrowed from a CT."

_HEAD_BYTES = 1 << 16
_OUR_IMAGE = rb"Corrected by CBCTCorrection\.|cbct_correction_model_sha256"
_OUR_DOCUMENTS = {
    ".html": rb"by CBCTCorrection \S+\. For research|<title>Corrected CBCTs</title>",
    ".csv": rb"\A\xef\xbb\xbfSection,Quantity,",
    ".json": rb'\A{\s+"format_version": \d+,\s+"anchor": "scanner",\s+"rois": \[\s+{"',
}
"""What the start of a report, a table and an ROI template holds if this program wrote it."""


def check_output(output: Path, inputs: Sequence[Path], overwrite: bool = False, with_mask: bool = False) -> None:
    """Raises `CBCTError` if a volume cannot be written to `output`, with its mask of borrowed voxels if asked.

    An input is never replaced. Any other file is replaced only if it is an earlier result, or with `overwrite`.
    """
    output = Path(output).expanduser()
    detached = output_extension(output) in DETACHED
    replaceable = earlier_result(output)
    for header in (output, mask_beside(output))[: 1 + with_mask]:
        for target in (header, header.with_suffix(".raw"))[: 1 + detached]:
            _check_target(target, inputs, overwrite or target in replaceable)


def check_document(output: Path, suffix: str, inputs: Sequence[Path], overwrite: bool = False) -> None:
    """The same for a report, a table or a template, whose name must end in `suffix`."""
    if output.suffix.lower() != suffix:
        raise CBCTError(f"Cannot write '{output}': the name must end in {suffix}.")
    _check_target(output, inputs, overwrite or starts_with(output, _OUR_DOCUMENTS[suffix]))


def earlier_result(output: Path) -> list[Path]:
    """The files that an earlier correction to `output` left: the volume, its mask, and their detached voxels."""
    headers = [output] * starts_with(output, _OUR_IMAGE)
    # A mask of release 0.2.0 has no mark of its own, so it is known by the guided volume beside it.
    mask, guided = mask_beside(output), headers and starts_with(output, rb"Guided by planning CT")
    if starts_with(mask, re.escape(MASK_MARK).encode()) or (guided and mask.is_file() and _holds_bytes(mask)):
        headers.append(mask)
    return headers + [data for header in headers if (data := detached_data(header)) == header.with_suffix(".raw")]


def starts_with(path: Path, signature: bytes) -> bool:
    """Whether the regular expression `signature` is found near the start of a file. False if there is none."""
    return bool(re.search(signature, _head(path)))


def _head(path: Path) -> bytes:
    try:
        if not path.is_file():  # Opening a pipe would wait for ever.
            return b""
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
            return stream.read(_HEAD_BYTES)
    except (OSError, EOFError, zlib.error):
        return b""


def _holds_bytes(image: Path) -> bool:
    head = _head(image)
    is_nifti = ".nii" in (image_extension(image) or "")
    return head[70:72] == b"\2\0" if is_nifti else bool(re.search(rb"type: unsigned char|MET_UCHAR", head))


def _check_target(output: Path, inputs: Sequence[Path], may_replace: bool) -> None:
    try:
        # Resolved, because new/../scan.nrrd exists only once new/ has been created.
        if (target := Path(os.path.realpath(output))).exists():
            if any(target.samefile(file) for path in inputs for file in _files_at_risk(Path(path), target)):
                raise CBCTError(f"Writing '{output}' would overwrite the input; choose another name.")
            if not target.is_file():
                raise CBCTError(f"Cannot write '{output}': a folder or device has that name.")
            if not os.access(target, os.W_OK):
                raise CBCTError(f"Cannot write '{output}': the file is read-only.")
            if not may_replace:
                raise CBCTError(
                    f"'{output}' exists and is not an earlier result. Choose another name, or add --overwrite."
                )
        check_writable_beside(output)
    except OSError as error:
        raise CBCTError(f"Cannot write '{output}': {error.strerror}.") from error


def _files_at_risk(path: Path, target: Path) -> Iterator[Path]:
    """The files of the input `path` that the existing file `target` might be."""
    path = path.expanduser()
    if path.is_file():
        yield from filter(Path.exists, (path, detached_data(path) or path))
    elif path.is_dir():
        from cbct_correction.io.dicom.files import files_under, is_dicom

        # An earlier result may lie in the DICOM folder.
        if target.is_file() and is_dicom(target):
            yield from files_under(path)
