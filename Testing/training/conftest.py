import pytest
import SimpleITK as sitk

from support.pairs import write_pairs
from support.pictures import draw_nothing
from support.scans import small_pair


@pytest.fixture(autouse=True)
def blank_pictures(monkeypatch):
    """Fixtures of a wider scope still draw."""
    draw_nothing(monkeypatch)


@pytest.fixture
def cts(tmp_path):
    """A folder of CTs to train on. Its test subject is unreadable, so that touching it fails."""
    folder = tmp_path / "cts"
    folder.mkdir()
    sitk.WriteImage(small_pair()[1], folder / "Doe_Jane.nrrd")
    (folder / "held_back.nrrd").write_text("not to be read")
    (folder / "manifest.csv").write_text("file,site,split\nDoe_Jane.nrrd,abdomen,train\nheld_back.nrrd,abdomen,test\n")
    return folder


@pytest.fixture(scope="session")
def pairs(tmp_path_factory):
    return write_pairs(tmp_path_factory.mktemp("pairs"), 5)
