import numpy as np
import pytest
import SimpleITK as sitk

from cbct_correction.errors import CBCTError
from cbct_correction.image.checks import check_grid, check_image


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (sitk.GetArrayFromImage, "SimpleITK.Image"),
        (lambda image: sitk.Image(), "empty"),
        (lambda image: sitk.JoinSeries([image]), "4D"),
        (lambda image: sitk.Compose([image] * 3), "colour"),
        (lambda image: sitk.Image([4, 4, 4], sitk.sitkComplexFloat32), "real numbers"),
        (lambda image: sitk.GetImageFromArray(np.full((4, 4, 4), np.nan)), "empty"),
    ],
)
def test_an_image_in_memory_that_is_no_ct_volume_is_refused(image, spoil, cause):
    with pytest.raises(CBCTError, match=cause):
        check_image(spoil(image))


def test_padding_with_nan_is_accepted(image):
    image = sitk.Cast(image, sitk.sitkFloat32)
    image[0, 0, 0] = float("nan")
    check_image(image)


def test_an_origin_that_is_no_number_is_refused(image):
    image.SetOrigin((0, float("inf"), 0))
    with pytest.raises(CBCTError, match="origin"):
        check_image(image)


def test_the_limits_are_inclusive():
    check_grid((1024, 1024, 1024), (1, 1, 1))
    check_grid((10, 10, 1000), (1, 1, 3))
    for size in ((1024, 1024, 1025), (10, 10, 3001)):
        with pytest.raises(CBCTError, match="too large"):
            check_grid(size, (1, 1, 1))
