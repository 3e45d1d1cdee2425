"""The one way in which a case is added to a folder of pairs."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import SimpleITK as sitk

from cbct_correction.datasets.cases import PATIENT_FILE
from cbct_correction.io.atomic import filling
from cbct_correction.io.writing import write_volume


def write_case(
    folder: Path,
    images: Mapping[str, sitk.Image],
    patient: str,
    extension: str = ".nrrd",
    documents: Mapping[str, bytes | dict[str, Any]] | None = None,
) -> None:
    """Writes `images` under their roles, the patient's key and any `documents`, whole or not at all.

    A document that is a dictionary is written as JSON. `folder` must be new or empty.
    """
    with filling(folder) as draft:
        for role, image in images.items():
            write_volume(image, draft / f"{role}{extension}")
        (draft / PATIENT_FILE).write_text(f"{patient}\n", "utf-8")
        for name, content in (documents or {}).items():
            data = content if isinstance(content, bytes) else f"{json.dumps(content, indent=2)}\n".encode()
            (draft / name).write_bytes(data)
