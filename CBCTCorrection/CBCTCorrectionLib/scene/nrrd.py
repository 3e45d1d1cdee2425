"""The plain NRRD files that pass between Slicer and its child process.

Slicer's own reader and writer hold Python's lock, and so would freeze the window for as long as a scan takes.
"""

import re
from pathlib import Path

import numpy as np

_RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
_TYPES = {"unsigned char": "uint8", "short": "int16", "float": "float32"}
"""Those that the command line writes."""


def writeNrrd(voxels: np.ndarray, ijkToRas: np.ndarray, path: Path) -> None:
    *axes, origin = ("({!r},{!r},{!r})".format(*column) for column in (_RAS_TO_LPS @ ijkToRas)[:3].T.tolist())
    fields = {
        "type": {"float32": "float", "float64": "double"}.get(voxels.dtype.name, voxels.dtype.name),
        "dimension": 3,
        "space": "left-posterior-superior",
        "sizes": " ".join(map(str, voxels.shape[::-1])),
        "space directions": " ".join(axes),
        "space origin": origin,
        "endian": "little",
        "encoding": "raw",
    }
    with path.open("wb") as file:
        file.write("".join(["NRRD0004\n", *(f"{key}: {value}\n" for key, value in fields.items()), "\n"]).encode())
        file.write(np.ascontiguousarray(voxels).data)


class NrrdFile:
    """Reads the header at once. Raises OSError, KeyError or ValueError for any other kind of file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with path.open("rb") as file:
            lines = [line.decode().strip().partition(": ") for line in iter(lambda: file.readline().strip(), b"")]
            self._start = file.tell()
        fields = {key: value for key, _colon, value in lines}
        if (fields["encoding"], fields["space"]) != ("raw", "left-posterior-superior"):
            raise ValueError("not a plain NRRD file")
        self.dtype = np.dtype(_TYPES.get(fields["type"], fields["type"]))
        self.size = tuple(map(int, fields["sizes"].split()))
        numbers = re.findall(r"[^(), ]+", f"{fields['space directions']} {fields['space origin']}")
        self.ijkToRas = _RAS_TO_LPS @ np.vstack([np.array(numbers, float).reshape(4, 3).T, (0, 0, 0, 1)])

    def readInto(self, voxels: np.ndarray) -> None:
        with self._path.open("rb") as file:
            file.seek(self._start)
            if file.readinto(voxels.data) != voxels.nbytes:
                raise ValueError("the file is cut short")
