"""The cases that `prepare` has made in a folder of pairs."""

import hashlib
import json
from pathlib import Path
from typing import Any

from cbct_correction.datasets.case_writing import write_case
from cbct_correction.datasets.cases import PREPARATION_RECORD, Case
from cbct_correction.datasets.found_scan import FoundScan
from cbct_correction.datasets.prepare.overlay import overlay_png
from cbct_correction.datasets.prepare.private import CODE_LENGTH
from cbct_correction.datasets.prepare.result import FORMAT_VERSION, OVERLAY
from cbct_correction.datasets.prepare.volumes import PairVolumes
from cbct_correction.errors import CBCTError
from cbct_correction.io.atomic import DRAFT_PREFIX
from cbct_correction.io.locks import remove_drafts
from cbct_correction.registration.rigid import turn_degrees


class PreparedCases:
    """Knows a case by its record, so that the user may rename it or sort it into a subfolder.

    `target` is the checksum of the CT to which all pairs are aligned, or nothing.
    """

    def __init__(self, pairs: Path, target: str, codes: dict[FoundScan, str]) -> None:
        self._pairs, self._target = pairs, target
        # Release 0.2.0 recorded a series by the plain hash of its UID.
        self._recoded = {
            hashlib.sha256(scan.series.encode()).hexdigest()[:CODE_LENGTH]: code
            for scan, code in codes.items()
            if scan.files
        }
        self.cases: dict[str, tuple[Case, str]] = {}
        """Each with its CT's code, by its CBCT's."""
        self.by_voxels: dict[str, str] = {}
        """The CBCTs' codes, by their checksums."""
        for path in sorted(pairs.rglob(PREPARATION_RECORD)):
            if not any(part.startswith(DRAFT_PREFIX) for part in path.relative_to(pairs).parts):
                self._load(path)
        remove_drafts(pairs)

    def add(self, name: str, key: str, pair: PairVolumes, **facts: Any) -> Path:
        record = {"format_version": FORMAT_VERSION, "aligned_to": self._target, **facts}
        record |= {"turn_degrees": round(turn_degrees(pair.ct_to_cbct), 2), "ct_to_cbct": pair.ct_to_cbct.tolist()}
        record["width_mm"], record["width_is_cut"] = pair.width
        folder = self._pairs / name
        write_case(folder, pair.images(), key, ".nii.gz", {PREPARATION_RECORD: record, OVERLAY: overlay_png(pair)})
        self._load(folder / PREPARATION_RECORD)
        return folder

    def _load(self, path: Path) -> None:
        try:
            record = json.loads(path.read_text("utf-8-sig"))
            if record["format_version"] > FORMAT_VERSION:
                raise CBCTError(f"'{path}' was written by a later version. Upgrade, or choose a new folder.")
            if record["aligned_to"] != self._target:
                raise CBCTError(f"The pairs in '{self._pairs}' were made with another --align-to. Choose a new folder.")
            cbct, ct = (self._recoded.get(record[role], record[role]) for role in ("cbct", "ct"))
            self.cases[cbct], self.by_voxels[record["voxels"]] = (Case(path.parent), ct), cbct
        except (ValueError, KeyError, TypeError) as error:
            raise CBCTError(f"'{path}' is damaged. Restore it, or delete its case to have it made again.") from error
