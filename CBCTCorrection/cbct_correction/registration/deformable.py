"""Smooth deformable registration of a CT to a CBCT that it already lies on rigidly."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from cbct_correction.image.filters import eroded
from cbct_correction.image.resampling import applied, averaging, interpolating, regridded
from cbct_correction.image.scan import Scan
from cbct_correction.registration.coarse_pair import CoarsePair, under_skin
from cbct_correction.registration.deformation import Deformation

_LEVELS = ((8.0, 8), (4.0, 6))
"""Voxel size in mm, and steps."""
_NODE_MM = 16.0
_REACH_MM = 100.0
"""Beyond the scan, the deformation fades over about this distance."""
_STIFFNESS = 2.5e-4
_MISFIT = 0.3
"""A difference in appearance above this counts less and less: it is gas, contrast agent or a change."""


def register_deformable(scan: Scan, reference: Scan, known: np.ndarray, by_skin: bool = False) -> Deformation:
    """By Gauss-Newton steps on an elastic grid, too stiff to make or close a pocket of gas.

    `known` is the scan's field of view. `by_skin` draws skin onto skin too. That suits the outline, but after a loss of
    weight it drags fat over muscle.
    """
    nodes = regridded(scan.grid, _NODE_MM, _REACH_MM)
    deformation = Deformation(nodes, np.zeros((3, *nodes.shape), np.float32))
    for step_mm, steps in _LEVELS:
        pair = CoarsePair(scan, reference, known, step_mm)
        gather = [matrix.T * (step_mm / _NODE_MM) for matrix in interpolating(nodes, pair.grid)]
        axes = (pair.grid.to_world[:3, 2::-1] / step_mm).astype(np.float32)
        relative = pair.relative(pair.density, pair.known)
        own = _appearance(relative)
        body, broad = under_skin(relative, pair.grid), averaging(pair.grid, pair.grid, 2 * step_mm)
        for _ in range(steps):
            density, shared = pair.reference(deformation)
            seen = _appearance(pair.relative(density, shared))
            misfit = own - seen
            slopes = np.tensordot(axes, np.gradient((own + seen) / 2, step_mm), 1)
            usable = eroded(shared, (1, 1, 1)) & (by_skin or body)
            # What is left of steep shading is a broad misfit, which must not move anything.
            inner = usable & body
            total, weight = applied(broad, np.stack([misfit.clip(-0.5, 0.5) * inner, inner]))
            misfit -= inner * total / (weight + 0.01)
            weighted = slopes * (usable / (1 + (misfit / _MISFIT) ** 2))
            pull = applied(gather, weighted * misfit)
            hold = np.stack([applied(gather, weighted * slope) for slope in slopes])
            deformation = Deformation(nodes, _relaxed(deformation.shifts_mm, pull, hold))
    return deformation


def _appearance(relative: np.ndarray) -> np.ndarray:
    """The edge between fat and muscle counts nearly as much as that of bone or air."""
    return 0.3 * np.tanh((relative - 1) / 0.1) + relative.clip(0.2, 1.6)


def _relaxed(shifts: np.ndarray, pull: np.ndarray, hold: np.ndarray) -> np.ndarray:
    """The shifts at which the images' forces balance those of the grid."""
    spring, stiffness = np.float32((_NODE_MM / _REACH_MM) ** 2), np.float32(_STIFFNESS)

    def elastic(field: np.ndarray) -> np.ndarray:
        force = spring * field
        for axis in (1, 2, 3):
            stretch, along = np.moveaxis(np.diff(field, axis=axis), axis, 0), np.moveaxis(force, axis, 0)
            along[1:] += stretch
            along[:-1] -= stretch
        return stiffness * force

    def force(flat: np.ndarray) -> np.ndarray:
        field = flat.reshape(shifts.shape)
        return (np.einsum("ij...,j...->i...", hold, field) + elastic(field)).ravel()

    diagonal = np.einsum("ii...->i...", hold).ravel() + 6 * stiffness
    system, scaling = (
        LinearOperator((shifts.size,) * 2, how, dtype=np.float32) for how in (force, lambda flat: flat / diagonal)
    )
    change, _ = cg(system, (pull - elastic(shifts)).ravel(), maxiter=20, M=scaling)
    return shifts + change.reshape(shifts.shape)
