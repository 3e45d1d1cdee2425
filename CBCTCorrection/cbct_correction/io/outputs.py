"""Checks, before any work, that an output can be written and that writing it destroys nothing."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import SimpleITK as sitk

from cbct_correction.errors import CBCTError
from cbct_correction.io.atomic import check_writable, naming_write_errors
from cbct_correction.io.formats import DETACHED, detached_data, mask_beside, output_extension
from cbct_correction.io.image_files import read_header, read_record
from cbct_correction.io.record import MARK_KEY

MASK_MARK = "Voxels that CBCTCorrection borrowed from a CT."

_HEAD_BYTES = 1 << 16
_OUR_DOCUMENTS = {
    ".html": rb"by CBCTCorrection \S+\. For research|<title>Corrected CBCTs</title>",
    ".csv": rb"\A\xef\xbb\xbfSection,Quantity,",
    ".json": rb'\A{\s+"format_version": \d+,\s+"anchor": "(scanner|phantom)",\s+"rois": \[\s+{"',
}
"""What the start of a report, a table and an ROI template holds if this program wrote it."""


def check_output(output: Path, inputs: Sequence[Path], overwrite: bool = False, with_mask: bool = False) -> None:
    """Raises `CBCTError` if a volume cannot be written to `output`, with its mask of borrowed voxels if asked.

    An input is never replaced. Any other file is replaced only if it is an earlier result, or with `overwrite`.
    """
    output = Path(output).expanduser()
    targets = [output, mask_beside(output)] if with_mask else [output]
    if output_extension(output) in DETACHED:
        targets += [header.with_suffix(".raw") for header in targets]
    replaceable = earlier_result(output)
    for target in targets:
        _check_target(target, inputs, overwrite or target in replaceable)


def check_document(output: Path, suffix: str, inputs: Sequence[Path], overwrite: bool = False) -> None:
    """Like `check_output`, for a report, a table or an ROI template, whose name must end in `suffix`."""
    if output.suffix.lower() != suffix:
        raise CBCTError(f"Cannot write '{output}': the name must end in {suffix}.")
    _check_target(output, inputs, overwrite or starts_with(output, _OUR_DOCUMENTS[suffix]))


def earlier_result(output: Path) -> list[Path]:
    """The files that an earlier correction to `output` left: the volume, its mask, and their detached voxels."""
    record, mask = read_record(output), mask_beside(output)
    headers = [output] if record else []
    # A NIfTI file's record has no checksum, and does not tell whether the guided volume was extended.
    extended = bool(record and (record.extension or (record.guide and not record.checksum)))
    if _is_our_mask(mask, extended):
        headers.append(mask)
    return headers + [header.with_suffix(".raw") for header in headers if _has_own_data_file(header)]


def starts_with(path: Path, signature: bytes) -> bool:
    """Whether the regular expression `signature` is found near the start of a file. False if there is none."""
    if not (os.access(path, os.R_OK) and path.is_file()):  # Opening a pipe would wait for ever.
        return False
    with path.open("rb") as stream:
        return bool(re.search(signature, stream.read(_HEAD_BYTES)))


def _is_our_mask(path: Path, beside_extended: bool) -> bool:
    if not (header := read_header(path)):
        return False
    if header.HasMetaDataKey(MARK_KEY) and header.GetMetaData(MARK_KEY):
        return bool(header.GetMetaData(MARK_KEY) == MASK_MARK)
    return beside_extended and header.GetPixelID() == sitk.sitkUInt8  # Release 0.2.0 did not mark its masks.


def _has_own_data_file(header: Path) -> bool:
    """x.nhdr and x.mhd both keep their voxels in x.raw, so those may be another image's by now."""
    data = header.with_suffix(".raw")
    twins = [header.with_suffix(suffix) for suffix in DETACHED if suffix != header.suffix.lower()]
    return detached_data(header) == data and not any(twin.is_file() and detached_data(twin) == data for twin in twins)


def _check_target(output: Path, inputs: Sequence[Path], may_replace: bool) -> None:
    with naming_write_errors(output):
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
    check_writable(output.parent, output)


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
