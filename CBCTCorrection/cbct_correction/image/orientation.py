"""Between the order in which a file stores its voxels and axial slices in LPS order."""

import SimpleITK as sitk


def axial(image: sitk.Image) -> sitk.Image:
    """May be `image` itself."""
    return _oriented(image, "LPS")


def oriented_like(image: sitk.Image, other: sitk.Image) -> sitk.Image:
    """With its axes in the order and sense of those of `other`. May be `image` itself."""
    return _oriented(image, _orientation(other))


def stored_like(slices: sitk.Image, original: sitk.Image) -> sitk.Image:
    """New values for `axial(original)`, on exactly the original's grid. May be `slices` itself."""
    result = oriented_like(slices, original)
    result.CopyInformation(original)
    return result


def _orientation(image: sitk.Image) -> str:
    return sitk.DICOMOrientImageFilter.GetOrientationFromDirectionCosines(image.GetDirection())


def _oriented(image: sitk.Image, orientation: str) -> sitk.Image:
    return image if _orientation(image) == orientation else sitk.DICOMOrient(image, orientation)
