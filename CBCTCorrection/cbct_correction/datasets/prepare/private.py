"""The folder beside PAIRS that leads from pseudonyms back to patients."""

import hashlib
import hmac
import itertools
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from cbct_correction.datasets.found_scan import FoundScan
from cbct_correction.datasets.kinds import Kind
from cbct_correction.errors import CBCTError
from cbct_correction.io.atomic import replacing
from cbct_correction.io.formats import detached_data
from cbct_correction.io.locks import locked
from cbct_correction.io.tables import write_csv

CODE_LENGTH, KEY_LENGTH = 12, 10

_COLUMNS = ("status", "case", "scan", "kind", "place", "patient_id", "date", "scanner", "series_uid", "ct", "message")


@dataclass
class ScanRow:
    """What became of one scan, or of a folder that could not be read."""

    place: Path
    scan: FoundScan | None = None
    code: str = ""
    status: str = "not used"
    case: str = ""
    ct: str = ""
    message: str = ""

    def cells(self) -> tuple[object, ...]:
        scan = self.scan
        known = (scan.patient_id, scan.day, scan.scanner, scan.series) if scan else ("",) * 4
        kind = ("image file" if scan.kind in (Kind.UNNAMED, Kind.NO_SCAN) else scan.kind.value) if scan else ""
        return (self.status, self.case, self.code, kind, self.place.absolute(), *known, self.ct, self.message)


class PrivateFolder:
    """Pseudonyms are keyed with its secret, since anyone could try a clinic's IDs and UIDs against a plain hash."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.table = next(path for run in itertools.count(1) if not (path := folder / f"scans-{run:04}.csv").exists())
        if not (secret := folder / "secret").exists():
            with replacing(secret) as draft:
                draft.write_text(secrets.token_hex(32), "ascii")
        secret.chmod(0o600)
        self._secret = secret.read_bytes().strip()
        self.code_of = cache(self._code_of)

    def patient_key(self, patient: str) -> str:
        return self._pseudonym(patient)[:KEY_LENGTH]

    def write_table(self, rows: Sequence[ScanRow]) -> None:
        write_csv([_COLUMNS, *(row.cells() for row in rows)], self.table)
        self.table.chmod(0o600)

    def _code_of(self, scan: FoundScan) -> str:
        """Stands for a scan wherever its name must not. It is the same in every run, wherever the scan lies."""
        if scan.files:
            return self._pseudonym(scan.series)[:CODE_LENGTH]
        with (detached_data(scan.place) or scan.place).open("rb") as file:
            return hashlib.sha256(hashlib.file_digest(file, "sha256").digest()).hexdigest()[:CODE_LENGTH]

    def _pseudonym(self, text: str) -> str:
        return hmac.digest(self._secret, ascii(text).encode(), "sha256").hex()


@contextmanager
def private_folder(folder: Path) -> Iterator[PrivateFolder]:
    """Readable by its owner alone, and held by one process at a time."""
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)  # It may have been there before.
    except OSError as error:
        raise CBCTError(f"Cannot write '{folder}': {error.strerror}. Name another folder in --private.") from error
    with locked(folder):
        yield PrivateFolder(folder)
