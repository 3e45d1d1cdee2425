"""The cases that `prepare` has made in a folder of pairs."""

import json
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from cbct_correction.datasets.cases import PATIENT_FILE, PREPARATION_RECORD, Case
from cbct_correction.datasets.prepare.overlay import save_overlay
from cbct_correction.datasets.prepare.result import FORMAT_VERSION, OVERLAY
from cbct_correction.datasets.prepare.sources import StudyScan
from cbct_correction.datasets.prepare.volumes import PairVolumes
from cbct_correction.errors import CBCTError
from cbct_correction.io.atomic import DRAFT_PREFIX, filling
from cbct_correction.io.writing import write_volume
from cbct_correction.registration.rigid import turn_degrees


class PreparedCases:
    """Knows a case by its record, so that the user may rename it or sort it into a subfolder."""

    def __init__(self, pairs: Path, target: str) -> None:
        self._pairs, self._target = pairs, target
        self.cases: dict[str, tuple[Case, str]] = {}
        """Each with its CT's code, by its CBCT's."""
        self.by_voxels: dict[str, str] = {}
        """The CBCTs' codes, by their checksums."""
        for path in sorted(pairs.rglob(PREPARATION_RECORD)):
            if not any(part.startswith(DRAFT_PREFIX) for part in path.relative_to(pairs).parts):
                self._load(path)
        for draft in pairs.glob(f"{DRAFT_PREFIX}*/{'?' * 10}-{'?' * 12}"):  # left by a kill
            shutil.rmtree(draft.parent, ignore_errors=True)

    def _load(self, path: Path) -> None:
        try:
            record = json.loads(path.read_text("utf-8-sig"))
            if record["format_version"] > FORMAT_VERSION:
                raise CBCTError(f"'{path}' was written by a later version. Upgrade, or choose a new folder.")
            if record["aligned_to"] != self._target:
                raise CBCTError(f"The pairs in '{self._pairs}' were made with another --align-to. Choose a new folder.")
            self.cases[record["cbct"]] = (Case(path.parent), record["ct"])
            self.by_voxels[record["voxels"]] = record["cbct"]
        except (ValueError, KeyError, TypeError) as error:
            raise CBCTError(f"'{path}' is damaged. Restore it, or delete its case to have it made again.") from error

    def earlier_keys(self, sources: Iterable[StudyScan]) -> dict[str, str]:
        """By patient. So a patient keeps their key even if the secret was lost or their folder renamed."""
        by_code = {code: case for cbct, (case, ct) in self.cases.items() for code in (cbct, ct)}
        known = {source.patient: by_code[source.code] for source in sources if source.code in by_code}
        return {patient: case.patient() for patient, case in known.items() if (case.folder / PATIENT_FILE).is_file()}

    def add(self, name: str, key: str, pair: PairVolumes, **facts: Any) -> Path:
        record = {"format_version": FORMAT_VERSION, "aligned_to": self._target, **facts}
        record |= {"turn_degrees": round(turn_degrees(pair.ct_to_cbct), 2), "ct_to_cbct": pair.ct_to_cbct.tolist()}
        record["width_mm"], record["width_is_cut"] = pair.width
        with filling(self._pairs / name) as draft:
            for role, image in pair.images().items():
                write_volume(image, draft / f"{role}.nii.gz")
            save_overlay(pair, draft / OVERLAY)
            (draft / PATIENT_FILE).write_text(f"{key}\n", "utf-8")
            (draft / PREPARATION_RECORD).write_text(json.dumps(record, indent=2) + "\n", "utf-8")
        self._load(self._pairs / name / PREPARATION_RECORD)
        return self._pairs / name
