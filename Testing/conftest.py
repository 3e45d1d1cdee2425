import pytest
import SimpleITK as sitk

from cbct_correction.errors import CBCTError
from cbct_correction.io.formats import IMAGE_IO
from cbct_correction.io.reading import read_volume
from support.dicom import PATIENT, random_hu


@pytest.fixture
def image():
    made = sitk.GetImageFromArray(random_hu((6, 20, 24)))
    made.SetSpacing((0.5, 0.75, 2.5))
    made.SetOrigin((-12, 30, 7.5))
    made.SetDirection((0, -1, 0, 1, 0, 0, 0, 0, 1))
    return made


@pytest.fixture(params=IMAGE_IO)
def extension(request):
    return request.param


@pytest.fixture
def refusal():
    """Reads a path that must be refused in one line and anonymously, and gives the cause."""

    def read(path, **options):
        with pytest.raises(CBCTError) as caught:
            read_volume(path, **options)
        cause = str(caught.value).replace(str(path), "")
        assert "\n" not in cause
        assert PATIENT[:6] not in cause
        return cause

    return read
