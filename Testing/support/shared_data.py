"""Finds the public scans that some tests read. They are not part of the repository."""

import os
from pathlib import Path

import pytest

_VARIABLE = "CBCT_CORRECTION_DATA"
_DEFAULT = Path(__file__).resolve().parents[3] / "shared" / "data"


def shared_data(name: str = "") -> Path:
    """The path of `name`, such as "real/abdomen-cbct.zip", in the data folder. Skips the test if it is absent."""
    path = Path(os.environ.get(_VARIABLE) or _DEFAULT).expanduser() / name
    if not path.exists():
        pytest.skip(f"needs {path}; set {_VARIABLE} to the folder of public scans")
    return path
