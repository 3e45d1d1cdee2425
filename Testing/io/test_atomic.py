import errno

import pytest

from cbct_correction.errors import CBCTError, DiskFull
from cbct_correction.io.atomic import filling, replacing


def test_the_file_appears_only_at_the_end_with_normal_permissions(tmp_path):
    path, ordinary = tmp_path / "new" / "model.bin", tmp_path / "ordinary"
    with replacing(path) as draft:
        draft.write_text("new")
        assert not path.exists()
    ordinary.touch()
    assert list(path.parent.iterdir()) == [path]
    assert path.stat().st_mode == ordinary.stat().st_mode


@pytest.mark.parametrize("name", ["old.bin", "new/folders/new.bin"])
@pytest.mark.parametrize(
    ("failure", "raised"), [(OSError(errno.ENOSPC, "No space"), CBCTError), (KeyboardInterrupt(), KeyboardInterrupt)]
)
def test_a_failure_leaves_everything_as_it_was(name, failure, raised, tmp_path):
    old = tmp_path / "old.bin"
    old.write_text("old")
    with pytest.raises(raised), replacing(tmp_path / name) as draft:
        draft.write_text("half")
        raise failure
    assert list(tmp_path.iterdir()) == [old]
    assert old.read_text() == "old"


def test_a_failure_inside_a_new_folder_names_the_file_that_was_meant(tmp_path):
    with pytest.raises(DiskFull) as refusal, filling(tmp_path / "case") as draft, replacing(draft / "ct.nrrd"):
        raise OSError(errno.ENOSPC, "No space")
    assert (
        str(refusal.value) == f"Cannot write '{tmp_path / 'case' / 'ct.nrrd'}': No space. Make room, and run it again."
    )


def test_a_short_write_that_gives_no_reason_points_to_the_disk(tmp_path):
    with pytest.raises(CBCTError, match="the disk may be full"), replacing(tmp_path / "pair.npy"):
        raise OSError("1016064 requested and 98240 written")
