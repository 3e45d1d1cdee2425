"""The folder beside PAIRS that leads from pseudonyms back to patients."""

import hmac
import itertools
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from cbct_correction.datasets.prepare.sources import StudyScan
from cbct_correction.errors import CBCTError
from cbct_correction.io.atomic import replacing
from cbct_correction.io.tables import write_csv

_COLUMNS = ("status", "case", "scan", "kind", "place", "patient_id", "date", "scanner", "series_uid", "ct", "message")


@dataclass
class ScanRow:
    place: Path
    source: StudyScan | None = None
    status: str = "not used"
    case: str = ""
    ct: str = ""
    message: str = ""

    def cells(self) -> tuple[object, ...]:
        scan = self.source
        known = (scan.patient_id, scan.day, scan.scanner, scan.series) if scan else ("",) * 4
        what = (scan.code, scan.kind.value.replace(" not named cbct", "")) if scan else ("", "")
        return (self.status, self.case, *what, self.place.absolute(), *known, self.ct, self.message)


class PrivateFolder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.table = next(path for run in itertools.count(1) if not (path := folder / f"scans-{run:04}.csv").exists())
        if not (secret := folder / "secret").exists():
            with replacing(secret) as draft:
                draft.write_text(secrets.token_hex(32), "ascii")
        secret.chmod(0o600)
        self._secret = secret.read_bytes().strip()

    def patient_key(self, patient: str) -> str:
        """With a secret, since anyone could try all of a clinic's IDs against a plain hash."""
        return hmac.digest(self._secret, ascii(patient).encode(), "sha256").hex()[:10]

    def write_table(self, rows: Sequence[ScanRow]) -> None:
        write_csv([_COLUMNS, *(row.cells() for row in rows)], self.table)
        self.table.chmod(0o600)


@contextmanager
def private_folder(folder: Path) -> Iterator[PrivateFolder]:
    """Readable by its owner alone, and held by one process at a time."""
    lock = FileLock(folder / ".lock")
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)  # It may have been there before.
        lock.acquire(timeout=0)
    except Timeout as error:
        raise CBCTError("Another process is preparing these pairs.") from error
    except OSError as error:
        raise CBCTError(f"Cannot write '{folder}': {error.strerror}. Name another folder in --private.") from error
    try:
        yield PrivateFolder(folder)
    finally:
        lock.release()
