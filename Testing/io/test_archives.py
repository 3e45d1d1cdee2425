import zipfile

import pytest

from cbct_correction.errors import CBCTError
from cbct_correction.io import archives
from cbct_correction.io.archives import unpacked


def zipped(path, members, **changes):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
        for attribute, value in changes.items():
            setattr(archive.filelist[0], attribute, value)
    return path


def test_an_archive_stands_for_the_folder_that_it_holds(tmp_path):
    path = zipped(tmp_path / "pairs.zip", {"pairs/a/ct": "1", "pairs/b/ct": "2", "__MACOSX/pairs/._a": ""})
    with pytest.raises(CBCTError) as refusal, unpacked(path) as folder:
        assert (folder / "b" / "ct").read_text() == "2"
        raise CBCTError(str(folder / "a"))
    assert str(refusal.value) == str(path / "pairs" / "a")
    assert not folder.exists()
    with unpacked(tmp_path) as folder:
        assert folder == tmp_path


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"compress_type": 9}, "compressed with Deflate64"),
        ({"flag_bits": 1}, "encrypted"),
        ({"file_size": 1 << 30}, "limit of 500 times"),
    ],
)
def test_an_archive_that_cannot_be_read_is_refused_by_its_list_of_members(changes, cause, tmp_path, refusal):
    path = zipped(tmp_path / "scan.zip", {"1.dcm": bytes(128) + b"DICM"}, **changes)
    assert cause in refusal(path)
    with pytest.raises(CBCTError, match=cause), unpacked(path):
        pass


def test_a_member_past_the_limit_is_not_unpacked(tmp_path, monkeypatch, refusal):
    monkeypatch.setattr(archives, "MAX_MEMBER_BYTES", 100)
    assert "over the limit" in refusal(zipped(tmp_path / "scan.zip", {"1.dcm": bytes(128) + b"DICM"}))
