"""Finds the cases in a folder of pairs. Imports no torch."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cbct_correction.errors import CBCTError
from cbct_correction.io.atomic import naming_write_errors
from cbct_correction.io.formats import detached_data, image_extension

PATIENT_FILE = "patient.txt"
PREPARATION_RECORD, SIMULATION_RECORD = "preparation.json", "simulation.json"
PRIVATE_SUFFIX = ".private"
"""Ends the name of the folder in which `prepare` keeps what identifies patients."""
_VERDICTS = {False: "rejected", True: "accepted"}
_ROLES = ("cbct", "ct", "mask")
_NOT_CASES = (".", "overview", "__macosx")  # SynthRAD keeps its pictures in overview folders.


@dataclass(frozen=True)
class Case:
    """The folder of one pair. Its name may identify the patient, so it must stay out of logs and model files."""

    folder: Path

    def file(self, role: str) -> Path | None:
        """The image file or DICOM folder that is named `role`: cbct, ct or mask."""
        found = [path for path in sorted(self.folder.iterdir()) if _role(path) == role]
        if len(found) > 1:
            raise CBCTError(f"It holds several {role} images: {', '.join(path.name for path in found)}.")
        return found[0] if found else None

    def files(self) -> dict[str, Path]:
        found = {role: path for role in _ROLES if (path := self.file(role))}
        if missing := [role for role in _ROLES[:2] if role not in found]:
            raise CBCTError(f"It is incomplete: it has no {' and no '.join(f'{role} image' for role in missing)}.")
        return found

    def patient(self) -> str:
        """The key that it shares with the patient's other cases."""
        path = next((path for path in self.folder.iterdir() if path.name.lower() == PATIENT_FILE), None)
        if path is None:
            return f"\n{self.folder}"  # No key holds a line break.
        try:
            key = " ".join(path.read_text("utf-8-sig").split()).casefold()
        except UnicodeError as error:
            raise CBCTError(f"Its {PATIENT_FILE} is not UTF-8 text.") from error
        if not key:
            raise CBCTError(f"Its {PATIENT_FILE} is empty.")
        return key

    def width(self) -> tuple[float, bool] | None:
        """The `body_width` on the whole CT, if the command that made the case and cropped its CT recorded it."""
        for name in (PREPARATION_RECORD, SIMULATION_RECORD):
            with suppress(OSError, ValueError, KeyError, TypeError):
                record = json.loads((self.folder / name).read_text("utf-8-sig"))
                return float(record["width_mm"]), bool(record["width_is_cut"])
        return None

    def verdict(self) -> bool | None:
        """Whether a person accepted or rejected it, which a file of that name in its folder says."""
        return next((verdict for verdict in _VERDICTS if self._marks(verdict)), None)

    def judge(self, verdict: bool) -> None:
        """Marks the case as accepted or rejected. An opposite mark is renamed, as it may hold the user's reason."""
        with naming_write_errors(self.folder):
            for mark in self._marks(not verdict):
                if not (renamed := mark.with_name(_VERDICTS[verdict] + mark.name[len("rejected") :])).exists():
                    mark.rename(renamed)
                else:
                    mark.rename(mark.with_name(f"was-{mark.name}"))
            if not self._marks(verdict):
                (self.folder / f"{_VERDICTS[verdict]}.txt").touch()

    def _marks(self, verdict: bool) -> list[Path]:
        return [path for path in self.folder.glob("*") if path.name.lower().split(".")[0] == _VERDICTS[verdict]]

    def digest(self) -> str:
        """A hash of the images' files, by which a resumed run knows them again."""
        whole = hashlib.sha256()
        for role, path in self.files().items():
            parts = sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path, detached_data(path)]
            for part in filter(None, parts):
                with part.open("rb") as file:
                    whole.update(role.encode() + hashlib.file_digest(file, "sha256").digest())
        return whole.hexdigest()


def find_cases(pairs: Path, rejected_too: bool = False) -> list[Case]:
    """At any depth. A folder with nothing of use in it counts too, so that it is reported and not overlooked."""
    if not pairs.is_dir():
        raise CBCTError(f"'{pairs}' is not a folder of pairs.")
    cases = [Case(folder) for folder in _case_folders(pairs, ()) if folder != pairs]
    if not cases:
        raise CBCTError(f"'{pairs}' holds no pairs. Each needs its own folder in it, with a cbct and a ct image.")
    if not (cases := [case for case in cases if rejected_too or case.verdict() is not False]):
        raise CBCTError(f"Every pair in '{pairs}' has been rejected.")
    return cases


def _case_folders(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    if folder.resolve() in above:  # a link that leads back up
        return
    try:
        entries = sorted(path for path in folder.iterdir() if not path.name.lower().startswith(_NOT_CASES))
    except OSError:
        entries = []
    below = [path for path in entries if path.is_dir() and path.suffix != PRIVATE_SUFFIX]
    if not below or (above and any(map(_role, entries))):
        yield folder
    else:
        for path in below:
            yield from _case_folders(path, (*above, folder.resolve()))


def _role(path: Path) -> str | None:
    extension = "" if path.is_dir() else image_extension(path)
    name = path.name.lower().removesuffix(extension or "")
    return name if extension is not None and name in _ROLES else None
