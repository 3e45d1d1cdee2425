"""Photon dose by PyDoseRT's pencil beam, with a depth for each pencil.

PyDoseRT knows no couch angle or patient position. So it is given each field as the source sees it, at gantry 0, in a
box around that field alone, and the dose is turned back into the patient.
"""

import warnings
from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from pydosert import BeamSequence, MachineConfig, PencilDepthEngine
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from cbct_correction.dose.beams.fluence import FluenceField
from cbct_correction.dose.beams.quality import tissue_phantom_ratio
from cbct_correction.image.filters import dilated
from cbct_correction.image.grid import VoxelGrid
from cbct_correction.progress import Progress, silent

_KERNEL_RADIUS_MM = 75.0
"""With half of this, the depth dose loses two to three points."""
_GY_PER_MU = 0.01
"""At the depth of the maximum, in a 10x10 cm field with the surface at the isocentre."""


def calculate(
    fields: Sequence[FluenceField], density: np.ndarray, grid: VoxelGrid, progress: Progress = silent
) -> np.ndarray:
    """Gy for a machine that gives 1 cGy/MU, on the cubic voxels of `density`, in and just around all but air."""
    step_mm = round(float(grid.spacing_mm[0]), 4)
    wanted = dilated(density > 0, (2, 2, 2))
    positions = torch.from_numpy(grid.positions(np.argwhere(wanted)).astype(np.float32))
    total, volume = torch.zeros(len(positions)), torch.from_numpy(density.astype(np.float32))
    for count, field in enumerate(fields):
        progress(count / len(fields), "Calculating the dose")
        _add_field(total, positions, field, volume, grid, step_mm)
    dose = np.zeros(density.shape, np.float32)
    dose[wanted] = total.clamp_(min=0).numpy()
    return dose


def _add_field(
    total: Tensor, positions: Tensor, field: FluenceField, density: Tensor, grid: VoxelGrid, step_mm: float
) -> None:
    beam = field.beam
    x, y, z = field.axes.T
    view = np.array([y, -z, x]) / step_mm  # PyDoseRT's axes: the fluence's rows, the depth, the fluence's columns
    places = (positions - _tensor(beam.isocentre_mm)) @ _tensor(view.T)
    reached = _within_reach(places, field, step_mm)
    if not len(places := places[reached]):
        return
    # The box includes the central axis, whose depths PyDoseRT uses for the leakage.
    low = places.amin(0).clamp(max=0).floor().numpy().astype(int)
    shape = places.amax(0).clamp(min=0).ceil().numpy().astype(int) - low + 1

    axes = np.linalg.inv(view)
    origin = grid.indices(beam.isocentre_mm + axes @ low)
    strides = grid.indices(beam.isocentre_mm + axes @ low + axes.T) - origin
    rows, depths, columns = (torch.arange(n)[:, None] * _tensor(way) for n, way in zip(shape, strides, strict=True))
    seen = _sampled(density, _tensor(origin) + rows[:, None, None] + depths[:, None] + columns)

    quality = tissue_phantom_ratio(beam.energy_mv, beam.flattened)
    dose = _dose_in_view(seen, field.fluence_mu, -low * step_mm, step_mm, quality, beam.source_axis_mm)
    total.index_add_(0, reached, _sampled(dose, places - _tensor(low)), alpha=_calibration(quality, step_mm))


def _within_reach(places: Tensor, field: FluenceField, step_mm: float) -> Tensor:
    """The indices of those that lie in the diverging field or within the kernel's radius of it."""
    distance = 1 + places[:, 1] * (step_mm / field.beam.source_axis_mm)
    near = distance > 0.2
    for axis, lit in ((0, field.fluence_mu.max(1)), (2, field.fluence_mu.max(0))):
        first, last = (np.flatnonzero(lit)[[0, -1]] - len(lit) / 2) / step_mm
        beside = (places[:, axis] - distance * ((first + last) / 2)).abs_() - distance * ((last - first) / 2)
        near &= beside < _KERNEL_RADIUS_MM / step_mm
    return near.nonzero()[:, 0]


def _dose_in_view(
    density: Tensor, fluence: np.ndarray, isocentre_mm: np.ndarray, step_mm: float, quality: float, source_mm: float
) -> Tensor:
    zero = torch.zeros(1)
    beam = BeamSequence.from_tensors(
        leaf_positions=torch.zeros(1, 1, 2),
        mus=torch.ones(1),
        jaw_positions=torch.zeros(1, 2),
        gantry_angles=zero,
        collimator_angles=zero,
        iso_center=tuple(map(float, isocentre_mm)),
        sid=source_mm,
        field_size=fluence.shape,
    )
    # Not by its constructor, which would take values from environment variables with names as common as PRESET.
    machine = MachineConfig.model_construct(tpr_20_10=quality, number_of_leaf_pairs=1)
    kernel_size = 2 * round(_KERNEL_RADIUS_MM / step_mm) + 1
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # of what a rotation would cut off, and of autocast
        engine = PencilDepthEngine(machine, kernel_size, (step_mm,) * 3, tuple(density.shape), beam, device="cpu")
        fluence_maps = _tensor(_over_a_voxel(fluence, step_mm))[None]
        dose: Tensor = engine.compute_dose(beam, density_image=density, fluence_maps=fluence_maps)[0]
    return dose


def _over_a_voxel(fluence: np.ndarray, step_mm: float) -> np.ndarray:
    """PyDoseRT samples the fluence at points, and would miss or overrate an opening narrower than a voxel."""
    reach = int(step_mm / 2 + 0.5)
    weights = (step_mm / 2 + 0.5 - abs(np.arange(-reach, reach + 1))).clip(0, 1) / step_mm
    return ndimage.convolve1d(ndimage.convolve1d(fluence, weights, 0), weights, 1)


@cache
def _calibration(quality: float, step_mm: float) -> float:
    """Gy for each unit of PyDoseRT's output, so that beams of different energies add up as they do on a machine."""
    half = round(60 / step_mm)
    tank = torch.ones(2 * half + 1, half, 2 * half + 1)
    isocentre_mm = np.array([half, -0.5, half]) * step_mm
    dose = _dose_in_view(tank, np.pad(np.ones((100, 100)), 10), isocentre_mm, step_mm, quality, 1000.0)
    return _GY_PER_MU / float(dose[half, :, half].max())


def _sampled(volume: Tensor, indices: Tensor) -> Tensor:
    """Trilinear at [..., 3] `indices`, and 0 beyond the volume."""
    where = ((2 * indices + 1) / torch.tensor(volume.shape) - 1).flip(-1).reshape(1, 1, 1, -1, 3)
    return functional.grid_sample(volume[None, None], where, align_corners=False).reshape(indices.shape[:-1])


def _tensor(values: np.ndarray) -> Tensor:
    return torch.from_numpy(np.array(values, np.float32))
