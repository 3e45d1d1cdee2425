"""What an image must be to count as a CT volume."""

import math

import numpy as np
import SimpleITK as sitk

from cbct_correction.errors import CBCTError
from cbct_correction.image.hounsfield import FAINTEST_BODY_HU

MAX_VOXELS = 1024**3
MAX_EXTENT_MM = 3000.0
MIN_SPACING_MM, MAX_SPACING_MM = 0.01, 100.0
MAX_SHEAR_DEGREES = 0.5
MIN_BODY_WIDTH_MM, MAX_BODY_WIDTH_MM, MAX_BODY_LENGTH_MM = 50.0, 800.0, 2300.0


def check_image(image: sitk.Image) -> None:
    """Raise `CBCTError` unless `image` is a 3D volume of real numbers with a plausible grid and some content."""
    if not isinstance(image, sitk.Image):
        raise CBCTError(f"The image must be a SimpleITK.Image, not {type(image).__name__}.")
    check_header(image)
    if image.GetDimension() != 3:
        raise CBCTError(f"The image is {image.GetDimension()}D; extract its one time point as a 3D volume.")
    voxels = sitk.GetArrayViewFromImage(image)
    # One slice mostly settles it. fmin and fmax pass over NaN, which some programs pad with.
    parts = (voxels[len(voxels) // 2], voxels)
    if not any(np.fmin.reduce(part, axis=None) < np.fmax.reduce(part, axis=None) for part in parts):
        raise CBCTError("The image is empty: every voxel has the same value.")


def check_body_size(hu: np.ndarray, spacing_mm: tuple[float, ...]) -> None:
    """Raises `CBCTError` if the body in these axial slices is too large or small to be real, as with a wrong unit.

    Its width is that of a circle with the area of its largest cross-section. A crop with no air may be of any size.
    """
    step = 1 + min(hu.shape[1:]) // 64
    shares = (hu[:, ::step, ::step] > FAINTEST_BODY_HU).mean((1, 2))
    width_mm = 2 * math.sqrt(shares.max() * hu[0].size * spacing_mm[1] * spacing_mm[2] / math.pi)
    length_mm = np.count_nonzero(shares) * spacing_mm[0]
    # Pixels given in centimetres are all under 1 mm.
    too_small = 0 < width_mm < MIN_BODY_WIDTH_MM and max(spacing_mm[1:]) < 1 and shares.min() < 1
    if too_small or width_mm > MAX_BODY_WIDTH_MM or length_mm > MAX_BODY_LENGTH_MM:
        spacing = " x ".join(f"{step_mm:.3g}" for step_mm in spacing_mm[::-1])
        raise CBCTError(
            f"The body would be {width_mm:.0f} mm wide and {length_mm:.0f} mm long, which is too "
            f"{'small' if too_small else 'large'} to be real. Check the voxel spacing of {spacing} mm."
        )


def check_header(header: sitk.Image | sitk.ImageFileReader) -> None:
    """The checks that need no voxels, so that a file can be refused before it is loaded."""
    check_grid(header.GetSize(), header.GetSpacing())
    pixel_type = sitk.GetPixelIDValueAsString(header.GetPixelID())
    if "complex" in pixel_type or "label" in pixel_type:
        raise CBCTError(f"The image's pixel type is {pixel_type}; a CT has real numbers.")
    count = header.GetNumberOfComponentsPerPixel() if isinstance(header, sitk.Image) else header.GetNumberOfComponents()
    if count != 1:
        raise CBCTError(f"The image has {count} values per voxel, so it is a colour or 4D image; a CT has one.")
    direction = np.reshape(header.GetDirection(), (header.GetDimension(), -1))[:3, :3]
    if not np.isfinite([*header.GetOrigin(), *direction.flat]).all() or abs(np.linalg.det(direction)) < 0.1:
        raise CBCTError("The image's origin or axis directions are invalid.")
    check_right_angles(direction)


def check_right_angles(axes: np.ndarray) -> None:
    """Raises `CBCTError` if the columns of `axes` miss right angles by more than a header's rounding explains."""
    unit = axes / np.linalg.norm(axes, axis=0)
    shear = np.degrees(np.arcsin(min(np.abs(unit.T @ unit - np.eye(3)).max(), 1.0)))
    if shear > MAX_SHEAR_DEGREES:
        raise CBCTError(f"The slices are sheared by {shear:.1f} degrees, as by a gantry tilt; resample the scan first.")


def check_grid(size: tuple[int, ...], spacing_mm: tuple[float, ...]) -> None:
    shape = "x".join(map(str, size))
    if min(size, default=0) < 1:
        raise CBCTError("The image is empty: it has no voxels.")
    if math.prod(size[3:]) > 1:
        raise CBCTError(f"The image is {len(size)}D ({shape}); save one phase as a 3D volume.")
    if len(size) < 3 or min(size[:3]) == 1:
        raise CBCTError(f"The image is a single 2D slice ({shape}); a 3D volume is needed.")
    if math.prod(size) > MAX_VOXELS:
        raise CBCTError(f"The image is too large: {shape} is over the limit of {MAX_VOXELS:,} voxels.")
    for count, step_mm in zip(size[:3], spacing_mm[:3], strict=True):
        if not MIN_SPACING_MM <= step_mm <= MAX_SPACING_MM:
            raise CBCTError(
                f"The image's voxel spacing of {step_mm:g} mm is outside {MIN_SPACING_MM:g} to {MAX_SPACING_MM:g} mm."
            )
        if count * step_mm > MAX_EXTENT_MM:
            raise CBCTError(
                f"The image is too large: {count} voxels at a spacing of {step_mm:g} mm span over {MAX_EXTENT_MM:g} mm."
            )
