"""Assembles a DICOM CT series into an image."""

from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from cbct_correction.errors import CBCTError
from cbct_correction.image.checks import check_grid
from cbct_correction.io.dicom.attributes import record_in
from cbct_correction.io.dicom.files import DicomFile, DicomStore, damage_as_error
from cbct_correction.io.dicom.pixels import rescaled, stored_frames
from cbct_correction.io.dicom.series import Series, choose_series
from cbct_correction.io.dicom.slices import DicomSlice, Stack, stack_slices


def read_dicom(
    path: Path, series: str | int | None, files: Sequence[DicomFile] = ()
) -> tuple[sitk.Image, tuple[DicomSlice, ...]]:
    with damage_as_error("series"), DicomStore(path, files) as store:
        stack = stack_slices(_slices(choose_series(store, series)))
        check_grid(stack.size, stack.spacing_mm)
        image = sitk.GetImageFromArray(_voxels(store, stack))
    image.SetSpacing(stack.spacing_mm)
    image.SetOrigin(stack.origin_mm)
    image.SetDirection(stack.direction)
    if record := record_in(stack.places[0][0].header):
        record.store_on(image)
    return image, tuple(place[0] for place in stack.places)


def _slices(series: Series) -> list[DicomSlice]:
    slices = []
    for file, header in series:
        frames = len(header.get("PerFrameFunctionalGroupsSequence") or [header])
        if frames != int(header.get("NumberOfFrames") or 1):
            raise CBCTError("A multi-frame DICOM file is cut short, or does not give the position of every frame.")
        slices += [DicomSlice(file, header, frame) for frame in range(frames)]
    return slices


def _voxels(store: DicomStore, stack: Stack) -> np.ndarray:
    """int16 where that loses nothing, otherwise float32."""
    frames_of = lru_cache(maxsize=4)(partial(stored_frames, store))
    voxels: np.ndarray = np.empty(stack.size[::-1], np.int16)
    for index, place in enumerate(stack.places):
        values, *copies = (rescaled(frames_of(piece.file)[piece.frame], piece) for piece in place)
        if not all(np.array_equal(values, copy) for copy in copies):
            raise CBCTError("Different images lie at the same position, as in a 4D scan; export one phase.")
        voxels[index] = values
        if not np.array_equal(voxels[index], values):
            voxels = voxels.astype(np.float32)
            voxels[index] = values
    return voxels
