"""The pairs on a network's grid. They are kept on disk, so that memory does not grow with their number."""

import io
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from cbct_correction.errors import CBCTError
from cbct_correction.image.coarse_grid import CoarseGrid
from cbct_correction.image.grid import Box, bounding_box
from cbct_correction.io.atomic import replacing
from cbct_correction.io.checksums import short_hash
from cbct_correction.models.inference.full_resolution import shrink
from cbct_correction.training.data.cohort import CohortPair
from cbct_correction.training.data.pair import TrainingPair, read_pair
from cbct_correction.training.run.plan import TrainingPlan

LEFT_OUT, COUNTED, SCORED = range(3)
"""What a voxel is to the loss, and to the validation."""

_LEVELS = 1000  # per unit of density, so that whole numbers are HU


class CachedPair:
    def __init__(self, path: Path) -> None:
        roles = np.load(path, mmap_mode="r")[2]
        self._path, self.shape, self.body = path, roles.shape, bounding_box(roles == SCORED)

    def read(self, box: Box) -> np.ndarray:
        """[3, z, y, x]: the CBCT's and the CT's density, and each voxel's role."""
        # Mapped anew each time, as a lasting map would keep every page that it has touched.
        part = np.load(self._path, mmap_mode="r")[(slice(None), *box)].astype(np.float32)
        part[:2] /= _LEVELS
        return np.asarray(part)


class PairCache:
    """Runs that see the pairs alike share its files, as the folds of a cross-validation do."""

    def __init__(self, root: Path, plan: TrainingPlan) -> None:
        self._plan, self._grid = plan, (plan.card.spacing_mm, plan.multiple, plan.patch[1:])
        self._folder = root / short_hash((self._grid, plan.card.window_hu, plan.mismatch))

    def store(self, pair: CohortPair) -> CohortPair:
        """Checks and resamples a pair unless that has been done, and returns it with what the check found."""
        if not (path := self._path(pair)).is_file():
            scans, voxels = read_pair(pair.case, self._plan.mismatch == "keep", not pair.ct_digest), io.BytesIO()
            np.save(voxels, self._on_grid(scans))  # Into a file, numpy would hide that the disk is full.
            with replacing(path) as draft:
                draft.write_bytes(voxels.getbuffer())
                draft.with_suffix(".json").write_text(json.dumps(scans.facts))
        return replace(pair, **json.loads(path.with_suffix(".json").read_text()))

    def open(self, pairs: list[CohortPair]) -> list[CachedPair]:
        return [CachedPair(self._path(pair)) for pair in pairs]

    def _path(self, pair: CohortPair) -> Path:
        return self._folder / f"{pair.digest[:32]}.npy"

    def _on_grid(self, pair: TrainingPair) -> np.ndarray:
        grid, window_hu = (
            CoarseGrid(pair.cbct.shape, pair.grid.spacing_mm.tolist(), *self._grid),
            self._plan.card.window_hu,
        )
        cbct, ct = (shrink(torch.from_numpy(hu), grid, window_hu) * _LEVELS for hu in (pair.cbct, pair.ct))
        left_out, scored = (
            grid.shrink_along_z(torch.stack([grid.shrink_in_plane(torch.from_numpy(plane).float()) for plane in mask]))
            for mask in (pair.left_out, pair.scored)
        )
        roles = torch.where(left_out > 0.25, LEFT_OUT, torch.where(scored > 0.5, SCORED, COUNTED))
        if not (roles == SCORED).any():
            raise CBCTError("The tissue that its CBCT and CT share is smaller than one of the network's voxels.")
        return torch.stack([part.short() for part in (cbct.round(), ct.round(), roles)]).numpy()
