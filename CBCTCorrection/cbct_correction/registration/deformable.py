"""Smooth deformable registration of a CT to a CBCT that it already lies on rigidly.

Gauss-Newton steps, from coarse to fine, minimise the robust difference of the two scans' appearance plus the field's
bending and membrane energy. Both energies are diagonal in the cosine basis, in which each step is solved by conjugate
gradients (after Ashburner and Friston, Human Brain Mapping 7:254, 1999).
"""

import numpy as np
from scipy import fft
from scipy.sparse.linalg import LinearOperator, cg

from cbct_correction.image.filters import eroded, smoothed
from cbct_correction.image.grid import VoxelGrid
from cbct_correction.image.resampling import applied, averaging, interpolating, regridded
from cbct_correction.image.scan import Scan
from cbct_correction.registration.coarse_pair import CoarsePair, under_skin
from cbct_correction.registration.deformation import Deformation

STIFF, SUPPLE = 2e-4, 4e-5
"""Weights of the bending energy. A stiff field cannot make or close a pocket of gas; a supple one follows organs."""
MISFIT = 0.3
"""A difference in appearance above this counts less and less: it is gas, contrast agent or a change."""

_STEPS = {8.0: 8, 4.0: 4}
"""The number of Gauss-Newton steps at each voxel size in mm."""
_NODE_MM = 16.0
_REACH_MM = 100.0
"""Beyond the scan, the deformation fades over about this distance."""
_MEMBRANE = 0.03
"""The weight of stretching, over that of bending."""
_LEAST_JACOBIAN = 0.15


def register_deformable(
    scan: Scan, reference: Scan, known: np.ndarray, by_skin: bool = False, bending: float = STIFF
) -> Deformation:
    """The field from each place in `scan` to the same tissue in `reference`. It never folds.

    `known` is the scan's field of view. `by_skin` draws skin onto skin too. That suits the outline, but after a loss of
    weight it drags fat over muscle.
    """
    pairs = [CoarsePair(scan, reference, known, step_mm) for step_mm in _STEPS]
    nodes = regridded(pairs[-1].grid, _NODE_MM, _REACH_MM)
    deformation, elasticity = Deformation.none(nodes), Elasticity(nodes, bending)
    for pair, (step_mm, steps) in zip(pairs, _STEPS.items(), strict=True):
        to_nodes = [matrix.T * (step_mm / _NODE_MM) for matrix in interpolating(nodes, pair.grid)]
        axes = (pair.grid.to_world[:3, 2::-1] / step_mm).astype(np.float32)
        relative = pair.relative(pair.density, pair.known)
        own = appearance(relative)
        body = under_skin(relative, pair.grid)
        for _ in range(steps if min(pair.grid.shape) > 1 else 0):  # One layer of voxels has no slope.
            density, shared = pair.reference(deformation)
            seen = appearance(pair.relative(density, shared))
            misfit = own - seen
            slopes = np.tensordot(axes, np.gradient((own + seen) / 2, step_mm), 1)
            usable = eroded(shared, (1, 1, 1)) & (by_skin or body)
            # What is left of steep shading is a broad misfit, which must not move anything.
            inner = usable & body
            misfit -= inner * smoothed(misfit.clip(-0.5, 0.5), inner, 2.0)
            weighted = slopes * (usable / (1 + (misfit / MISFIT) ** 2))
            descent = applied(to_nodes, weighted * misfit)
            hessian = np.stack([applied(to_nodes, weighted * slope) for slope in slopes])
            deformation = Deformation(nodes, elasticity.balanced(deformation.shifts_mm, descent, hessian))
    while deformation.least_jacobian() < _LEAST_JACOBIAN:
        deformation = Deformation(nodes, applied(averaging(nodes, nodes, _NODE_MM / 2), deformation.shifts_mm))
    return deformation


def appearance(relative: np.ndarray) -> np.ndarray:
    """Relative density, stretched so that the edge of fat and muscle counts nearly as much as that of bone or air."""
    return 0.3 * np.tanh((relative - 1) / 0.1) + relative.clip(0.2, 1.6)


class Elasticity:
    """How a field on `nodes` resists stretching and bending, for each of its cosine waves."""

    def __init__(self, nodes: VoxelGrid, bending: float) -> None:
        self._to_waves = [fft.dct(np.eye(size, dtype=np.float32), axis=0, norm="ortho") for size in nodes.shape]
        self._to_nodes = [matrix.T for matrix in self._to_waves]
        z, y, x = np.ix_(*(2 - 2 * np.cos(np.pi * np.arange(size) / size) for size in nodes.shape))
        laplacian = z + y + x + (_NODE_MM / _REACH_MM) ** 2
        self._stiffness = (bending * laplacian * (laplacian + _MEMBRANE)).astype(np.float32)

    def balanced(self, shifts: np.ndarray, descent: np.ndarray, hessian: np.ndarray) -> np.ndarray:
        """The shifts after one Gauss-Newton step, given the images' `descent` (minus the gradient) and `hessian`."""

        def force(flat: np.ndarray) -> np.ndarray:
            waves = flat.reshape(shifts.shape)
            resisted = np.einsum("ij...,j...->i...", hessian, applied(self._to_nodes, waves))
            return (applied(self._to_waves, resisted) + self._stiffness * waves).ravel()

        diagonal = (np.einsum("iizyx->i", hessian)[:, None, None, None] / hessian[0, 0].size + self._stiffness).ravel()
        system, scaling = (
            LinearOperator((shifts.size,) * 2, how, dtype=np.float32) for how in (force, lambda flat: flat / diagonal)
        )
        unbalanced = applied(self._to_waves, descent) - self._stiffness * applied(self._to_waves, shifts)
        change, _ = cg(system, unbalanced.ravel(), maxiter=8, M=scaling)
        return shifts + applied(self._to_nodes, change.reshape(shifts.shape))
