"""What a corrected image says about the model that made it. NIfTI has no place for it."""

import SimpleITK as sitk

_KEY = "cbct_correction_model"


def record_model(image: sitk.Image, name: str, sha256: str) -> None:
    image.SetMetaData(_KEY, f"{name!a} sha256 {sha256}")


def model_of(image: sitk.Image) -> str:
    """The model's name and hash, or nothing."""
    return image.GetMetaData(_KEY) if image.HasMetaDataKey(_KEY) else ""
