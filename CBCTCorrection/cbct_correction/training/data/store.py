"""The pairs on the network's grid. They are kept on disk, so that memory does not grow with their number."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from cbct_correction.datasets.cases import Case, find_cases
from cbct_correction.errors import CBCTError, cause_of
from cbct_correction.image.coarse_grid import CoarseGrid
from cbct_correction.image.grid import Box, bounding_box
from cbct_correction.io.atomic import replacing
from cbct_correction.models.inference.full_resolution import shrink
from cbct_correction.progress import Progress
from cbct_correction.training.data.pair import TrainingPair, read_pair
from cbct_correction.training.data.patients import patient_numbers, validation_patients
from cbct_correction.training.run.plan import Plan

LEFT_OUT, COUNTED, SCORED = range(3)
"""What a voxel is to the loss, and to the validation."""

_LEVELS = 1000  # per unit of density, so that whole numbers are HU
_CT_SUFFIX = ".ct"


@dataclass(frozen=True)
class Stored:
    path: Path
    shape: tuple[int, ...]
    body: Box

    @classmethod
    def open(cls, path: Path) -> "Stored":
        roles = np.load(path, mmap_mode="r")[2]
        return cls(path, roles.shape, bounding_box(roles == SCORED))

    def read(self, box: Box) -> np.ndarray:
        """[3, z, y, x]: the CBCT's and the CT's density, and each voxel's role."""
        # Mapped anew each time, as a lasting map would keep every page that it has touched.
        part = np.load(self.path, mmap_mode="r")[(slice(None), *box)].astype(np.float32)
        part[:2] /= _LEVELS
        return np.asarray(part)


@dataclass(frozen=True)
class Entry:
    case: Case
    patient: str
    digest: str


class Library:
    """The usable cases of a folder. `report` gets one line for each of the others."""

    def __init__(self, pairs: Path, report: Callable[[str], None], progress: Progress) -> None:
        self._pairs, self._report = pairs, report
        self.entries: list[Entry] = []
        self.skipped = 0
        cases = find_cases(pairs)
        for done, case in enumerate(cases):
            progress(done / len(cases), "Finding the pairs")
            try:
                self.entries.append(Entry(case, case.patient(), case.digest()))
            except (CBCTError, OSError) as error:
                self._skip(case, error)

    def fingerprint(self) -> str:
        """Of the images and of which belong to one patient, and of no name."""
        numbers: dict[str, int] = {}
        content = [(entry.digest, numbers.setdefault(entry.patient, len(numbers))) for entry in self.entries]
        return hashlib.sha256(json.dumps(content).encode()).hexdigest()

    def store(self, folder: Path, plan: Plan, multiple: tuple[int, ...], progress: Progress) -> None:
        """Checks and resamples each pair, unless an earlier start of the run has."""
        for done, entry in enumerate(self.entries):
            progress(done / len(self.entries), "Checking the pairs")
            if not _path(folder, entry).is_file():
                try:
                    pair = read_pair(entry.case, plan.mismatch == "keep")
                    voxels = _on_grid(pair, plan, multiple)
                except (CBCTError, OSError) as error:
                    self._skip(entry.case, error)
                    continue
                with replacing(_path(folder, entry)) as draft:
                    np.save(draft, voxels)
                    draft.with_suffix(_CT_SUFFIX).write_text(pair.ct_checksum, "ascii")

    def join_by_ct(self, folder: Path) -> None:
        """Makes one patient of the stored cases that share a CT, unless that leaves nobody to hold out."""
        notes = ((entry, _path(folder, entry).with_suffix(_CT_SUFFIX)) for entry in self.entries)
        cts = {entry: path.read_text("ascii") for entry, path in notes if path.is_file()}
        numbers = dict(zip(cts, patient_numbers([(entry.patient, ct) for entry, ct in cts.items()]), strict=True))
        if len(set(numbers.values())) > 1:
            # Each takes the key of the patient's first case.
            keys = {number: entry.patient for entry, number in reversed(numbers.items())}
            self.entries = [replace(one, patient=keys[numbers[one]]) if one in cts else one for one in self.entries]
        elif len({entry.patient for entry in cts}) > 1:
            self._report("The pairs' CTs show that all are of one patient, so the validation says nothing of others.")

    def split(self, folder: Path, plan: Plan) -> tuple[list[tuple[Entry, Stored]], ...]:
        """The stored pairs for training, and those for validation."""
        usable = [(entry, Stored.open(path)) for entry in self.entries if (path := _path(folder, entry)).is_file()]
        held_out = validation_patients([entry.patient for entry, _ in usable], plan.validation_share, plan.seed)
        return tuple([pair for pair in usable if (pair[0].patient in held_out) == side] for side in (False, True))

    def _skip(self, case: Case, error: Exception) -> None:
        self.skipped += 1
        self._report(f"Left out {case.folder.relative_to(self._pairs).as_posix()!r}. {cause_of(error)}")


def _path(folder: Path, entry: Entry) -> Path:
    return folder / f"{entry.digest[:32]}.npy"


def _on_grid(pair: TrainingPair, plan: Plan, multiple: tuple[int, ...]) -> np.ndarray:
    grid = CoarseGrid(pair.cbct.shape, pair.grid.spacing_mm.tolist(), plan.voxel_mm, multiple, plan.patch[1:])
    cbct, ct = (shrink(torch.from_numpy(hu), grid, plan.window_hu) * _LEVELS for hu in (pair.cbct, pair.ct))
    left_out, scored = (
        grid.shrink_along_z(torch.stack([grid.shrink_in_plane(torch.from_numpy(plane).float()) for plane in mask]))
        for mask in (pair.left_out, pair.scored)
    )
    roles = torch.where(left_out > 0.25, LEFT_OUT, torch.where(scored > 0.5, SCORED, COUNTED))
    if not (roles == SCORED).any():
        raise CBCTError("The tissue that its CBCT and CT share is smaller than one of the network's voxels.")
    return torch.stack([part.short() for part in (cbct.round(), ct.round(), roles)]).numpy()
