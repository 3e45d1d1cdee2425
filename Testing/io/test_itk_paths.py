import os
import sys

import pytest
import SimpleITK as sitk

from cbct_correction.io import itk_paths
from cbct_correction.io.image_files import read_record
from cbct_correction.io.reading import read_volume
from cbct_correction.io.record import Record
from cbct_correction.io.writing import write_volume


def assert_round_trip(image, path):
    Record(truncated=True).store_on(image)
    write_volume(image, path)
    assert {file.name for file in path.parent.iterdir()} <= {path.name, path.with_suffix(".raw").name}
    assert sitk.Hash(read_volume(path).image) == sitk.Hash(image)
    assert read_record(path).truncated


@pytest.mark.skipif(sys.platform != "linux", reason="other systems take only Unicode names")
def test_latin_1_names_are_written_and_read(image, extension, tmp_path):
    name = os.fsdecode("Müller".encode("latin-1"))
    assert_round_trip(image, tmp_path / name / (name + extension))


def test_on_windows_itk_is_given_only_ascii_names(image, extension, tmp_path, monkeypatch):
    def refuse_link(*arguments):
        raise PermissionError

    monkeypatch.setattr(itk_paths, "_WINDOWS", True)
    monkeypatch.setattr("pathlib.Path.symlink_to", refuse_link)
    assert_round_trip(image, path := tmp_path / "été" / f"corrigé{extension}")
    with itk_paths.for_itk(path) as name:
        assert name.isascii()
        assert sitk.Hash(sitk.ReadImage(name)) == sitk.Hash(image)
