import numpy as np
import SimpleITK as sitk

from cbct_correction.correction.stages.extension import _body_alone
from cbct_correction.image.scan import Scan


def test_a_board_close_under_the_back_is_not_borrowed_and_a_nose_is():
    y, x = np.mgrid[-120:120:2, -200:200:2]
    trunk, nose = (y / 80) ** 2 + (x / 140) ** 2 < 1, (abs(x) < 6) & (y > -92) & (y < 0)
    board = (abs(x) < 170) & (y >= 88) & (y < 100)
    image = sitk.GetImageFromArray(np.tile(np.select([trunk | nose, board], [0, 300], -1000), (8, 1, 1)).astype("i2"))
    image.SetSpacing((2, 2, 2))
    plane = _body_alone(Scan.of(image)).hu[4]
    assert plane.max() == 0
    assert (plane == 0).sum() == (trunk | nose).sum()
