"""Assembles a DICOM CT series into an image."""

from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from pydicom import Dataset

from cbct_correction.errors import CBCTError
from cbct_correction.image.checks import check_grid
from cbct_correction.io.dicom.attributes import record_in
from cbct_correction.io.dicom.files import DicomFile, DicomStore, damage_as_error
from cbct_correction.io.dicom.pixels import rescaled, stored_frames
from cbct_correction.io.dicom.series import Series, choose_series
from cbct_correction.io.dicom.slices import DicomSlice, Stack, UnevenSlices, stack_slices
from cbct_correction.io.quiet import quietly


def read_dicom(
    path: Path, series: str | int | None, files: Sequence[DicomFile] = ()
) -> tuple[sitk.Image, tuple[DicomSlice, ...], bool]:
    """The image, the slice nearest to each of its planes, and whether it was resampled from a mixed spacing."""
    with quietly(), damage_as_error("series"), DicomStore(path, files) as store:
        stack = _stack(store, series)
        voxels, source = _voxels(store, stack), [place[0] for place in stack.places]
        record = record_in(source[0].header)
    if stack.planes is not None:
        voxels, source = _interpolated(voxels, stack.planes), [source[round(at)] for at in stack.planes]
    image = sitk.GetImageFromArray(voxels)
    image.SetSpacing(stack.spacing_mm)
    image.SetOrigin(stack.origin_mm)
    image.SetDirection(stack.direction)
    if record:
        record.store_on(image)
    return image, tuple(source), stack.planes is not None


def check_series(paths: Sequence[Path]) -> Dataset:
    """Checks the headers of files that another program has loaded as one volume, and returns the first slice's.

    Raises `CBCTError` where `read_volume` would, and `UnevenSlices` for a mixed spacing too.
    """
    with quietly(), damage_as_error("series"), DicomStore(paths[0].parent, list(map(DicomFile, paths))) as store:
        stack = _stack(store, None)
    if stack.planes is not None:
        raise UnevenSlices("Slices are missing or unevenly spaced.")
    return stack.places[0][0].header


def _stack(store: DicomStore, series: str | int | None) -> Stack:
    stack = stack_slices(_slices(choose_series(store, series)))
    check_grid(stack.size, stack.spacing_mm)
    return stack


def _slices(series: Series) -> list[DicomSlice]:
    slices = []
    for file, header in series:
        frames = len(header.get("PerFrameFunctionalGroupsSequence") or [header])
        if frames != int(header.get("NumberOfFrames") or 1):
            raise CBCTError("A multi-frame DICOM file is cut short, or does not give the position of every frame.")
        slices += [DicomSlice(file, header, frame) for frame in range(frames)]
    return slices


def _voxels(store: DicomStore, stack: Stack) -> np.ndarray:
    """The values of all slices, as int16 where that loses nothing, and otherwise as float32."""
    frames_of = lru_cache(maxsize=4)(partial(stored_frames, store))
    voxels: np.ndarray = np.empty((len(stack.places), *stack.size[1::-1]), np.int16)
    for index, place in enumerate(stack.places):
        values, *copies = (rescaled(frames_of(piece.file)[piece.frame], piece) for piece in place)
        if not all(np.array_equal(values, copy) for copy in copies):
            raise CBCTError("Different images lie at the same position, as in a 4D scan; export one phase.")
        voxels = voxels.astype(np.result_type(voxels, values), copy=False)
        voxels[index] = values
    return voxels


def _interpolated(voxels: np.ndarray, planes: np.ndarray) -> np.ndarray:
    """Linear interpolation between slices, at the fractional indices `planes`."""
    result = np.empty((len(planes), *voxels.shape[1:]), voxels.dtype)
    for plane, at in zip(result, planes.tolist(), strict=True):
        below, share = int(at), np.float32(at % 1)
        mixed = (1 - share) * voxels[below] + share * voxels[below + bool(share)]
        plane[:] = mixed if voxels.dtype.kind == "f" else np.rint(mixed)
    return result
