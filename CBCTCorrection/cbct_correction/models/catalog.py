"""Finds model files by name. Standard library only, so that a panel can list them before anything is installed."""

from pathlib import Path

from cbct_correction.errors import CBCTError

SUFFIX = ".safetensors"
_WEIGHTS = Path(__file__).with_name("weights")
DESTREAK_WEIGHTS = _WEIGHTS / "second_stage" / f"destreak{SUFFIX}"


def bundled_models() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_WEIGHTS.glob(f"*{SUFFIX}"))}


def find_model(name_or_file: str | Path) -> Path:
    bundled = bundled_models()
    path = bundled.get(str(name_or_file), Path(name_or_file).expanduser())
    if not path.is_file():
        raise CBCTError(f"'{name_or_file}' is neither a model file nor a bundled model ({', '.join(bundled)}).")
    return path
