"""A set of ROIs with their expected values, as a JSON file."""

import base64
import json
import math
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cbct_correction.errors import CBCTError
from cbct_correction.evaluation.rois.phantom import locate_phantom
from cbct_correction.evaluation.rois.roi import Roi, check_roi_count
from cbct_correction.image.checks import MAX_VOXELS
from cbct_correction.image.grid import VoxelGrid
from cbct_correction.image.scan import Scan
from cbct_correction.io.atomic import replacing

FORMAT_VERSION = 1
_FOLDER = Path(__file__).with_name("templates")
_ANCHORS = ("scanner", "phantom")
_BOX_KEYS = {"name", "tissue", "centre_mm", "size_mm", "axes", "expected_hu", "tolerance_hu", "self_placed"}


def bundled_templates() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_FOLDER.glob("*.json"))}


def template_titles() -> dict[str, str]:
    """Such as "CatPhan 504", by the name of each bundled template."""
    return {
        name: json.loads(path.read_bytes())["description"].split(":")[0] for name, path in bundled_templates().items()
    }


def write_template(rois: Sequence[Roi], path: Path, anchor: str = "scanner") -> None:
    if not rois:
        raise CBCTError("There are no ROIs to save as a template.")
    lines = ",\n".join(f"    {json.dumps(_entry(roi), ensure_ascii=False)}" for roi in rois)
    with replacing(path) as draft:
        head = f'"format_version": {FORMAT_VERSION},\n  "anchor": "{anchor}"'
        draft.write_text(f'{{\n  {head},\n  "rois": [\n{lines}\n  ]\n}}\n', encoding="utf-8")


def parse_template(content: Any, scan: Scan) -> list[Roi]:
    """With the anchor "phantom", positions are from the middle of a round phantom, which is sought in `scan`."""
    if not isinstance(content, dict) or not isinstance(content.get("rois"), list) or "format_version" not in content:
        raise CBCTError('It is neither a Slicer markups file nor a template, which has "format_version" and "rois".')
    if _numbers(content, "format_version", ()) > FORMAT_VERSION:
        raise CBCTError(f"Its template format, {content['format_version']}, needs a newer CBCTCorrection.")
    _check_keys(content, {"format_version", "description", "anchor", "rois"})
    if (anchor := content.get("anchor", "scanner")) not in _ANCHORS:
        raise CBCTError(f'"anchor" must be one of {", ".join(_ANCHORS)}, not {anchor!r}.')
    check_roi_count(len(content["rois"]))
    rois = []
    for number, entry in enumerate(content["rois"], 1):
        try:
            rois.append(_roi(entry, number))
        except CBCTError as error:
            raise CBCTError(f"ROI {number}: {error}") from error
    matrix = locate_phantom(rois, scan) if anchor == "phantom" else np.eye(4)
    return [roi.moved(matrix) for roi in rois]


def _entry(roi: Roi) -> dict[str, Any]:
    edges, size_mm = roi.grid.to_world[:3, :3], roi.grid.spacing_mm[::-1]
    axes = np.eye(3) if roi.is_empty else (edges / size_mm).T
    entry = {
        "name": roi.name,
        "tissue": roi.tissue,
        "expected_hu": roi.expected_hu,
        "tolerance_hu": roi.tolerance_hu,
        "centre_mm": roi.grid.to_world[:3, 3].round(6).tolist(),
        "size_mm": size_mm.round(9).tolist(),
    }
    if not np.allclose(axes, np.eye(3)):
        entry["axes"] = axes.round(9).tolist()
    if roi.self_placed:
        entry["self_placed"] = True
    if not roi.is_box:
        packed = zlib.compress(np.packbits(roi.mask).tobytes())
        entry |= {"shape": list(roi.mask.shape), "mask": base64.b64encode(packed).decode()}
    return entry


def _roi(entry: Any, number: int) -> Roi:
    if not isinstance(entry, dict):
        raise CBCTError("It must be an object in braces.")
    _check_keys(entry, _BOX_KEYS | {"shape", "mask"})
    size_mm = _numbers(entry, "size_mm", (3,) if isinstance(entry.get("size_mm"), list) else ())
    axes = _numbers(entry, "axes", (3, 3)).T if "axes" in entry else np.eye(3)
    expected_hu, tolerance_hu = (
        None if entry.get(key) is None else float(_numbers(entry, key, ())) for key in ("expected_hu", "tolerance_hu")
    )
    if (size_mm < 0).any() or (tolerance_hu or 0) < 0:
        raise CBCTError('"size_mm" and "tolerance_hu" cannot be negative.')
    if abs(np.linalg.det(axes)) < 0.1:
        raise CBCTError('"axes" must be three different directions.')
    tissue = None if entry.get("tissue") is None else str(entry["tissue"]).strip().lower()
    name = str(entry.get("name") or f"ROI {number}").strip()
    roi = Roi.box(name, _numbers(entry, "centre_mm", (3,)), size_mm, axes, tissue)
    if "mask" in entry:
        mask = _unpack(entry["mask"], tuple(map(int, _numbers(entry, "shape", (3,)))))
        roi = replace(roi, mask=mask, grid=VoxelGrid(mask.shape, roi.grid.to_world))
    return replace(roi, expected_hu=expected_hu, tolerance_hu=tolerance_hu, self_placed=bool(entry.get("self_placed")))


def _unpack(text: Any, shape: tuple[int, ...]) -> np.ndarray:
    count = min(math.prod(shape), MAX_VOXELS)
    try:
        packed = zlib.decompressobj().decompress(base64.b64decode(text), count // 8 + 1)
        return np.unpackbits(np.frombuffer(packed, np.uint8))[:count].reshape(shape).view(bool)
    except (zlib.error, ValueError, TypeError) as error:
        raise CBCTError('Its "mask" is damaged.') from error


def _check_keys(entry: dict[str, Any], known: set[str]) -> None:
    """A misspelt "expected_hu" would otherwise drop a check without a word."""
    if unknown := sorted(set(entry) - known):
        raise CBCTError(f"The key {unknown[0]!r} is not one of {', '.join(sorted(known))}.")


def _numbers(entry: dict[str, Any], key: str, shape: tuple[int, ...]) -> np.ndarray:
    try:
        values = np.asarray_chkfinite(entry.get(key), dtype=float)
        if values.shape == shape:
            return values
    except (TypeError, ValueError):
        pass
    wanted = f"{'x'.join(map(str, shape))} numbers" if shape else "a number"
    raise CBCTError(f'"{key}" must be {wanted}, not {json.dumps(entry.get(key))}.')
