"""The image file of a correction's expected error."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import SimpleITK as sitk

from cbct_correction.errors import CBCTError
from cbct_correction.io.atomic import replacing
from cbct_correction.io.formats import DETACHED, mask_beside
from cbct_correction.io.image_files import read_header
from cbct_correction.io.outputs import check_output
from cbct_correction.io.record import MARK_KEY
from cbct_correction.io.writing import write_volume

_MARK = "The error in HU that CBCTCorrection expects."


def check_uncertainty_file(path: Path, result: Path, inputs: Sequence[Path], overwrite: bool) -> None:
    """Raises `CBCTError` if it cannot be written to `path` together with `result`. It may replace an earlier one."""
    own, *others = (file.resolve() for file in (path, result, mask_beside(result)))
    if any(own.is_relative_to(other) or _voxels_of(own) == _voxels_of(other) for other in others):
        raise CBCTError(f"The uncertainty needs a name of its own, outside the result '{result}'.")
    header = read_header(path)
    is_earlier = bool(header and header.HasMetaDataKey(MARK_KEY) and header.GetMetaData(MARK_KEY) == _MARK)
    check_output(path, inputs, overwrite or is_earlier)


@contextmanager
def writing_uncertainty(image: sitk.Image | None, path: Path | None) -> Iterator[None]:
    """The file appears only if the block, which writes the result, succeeds. Without a `path` nothing is written."""
    if image is None or path is None:
        yield
        return
    image.SetMetaData(MARK_KEY, _MARK)
    with replacing(path) as draft:
        write_volume(image, draft)
        yield


def _voxels_of(path: Path) -> Path:
    return path.with_suffix(".raw") if path.suffix.lower() in DETACHED else path
