import pytest

from cbct_correction.datasets.manifest import Subject, list_subjects


@pytest.mark.parametrize("separator", ",;\t")
def test_a_manifest_reads_as_a_spreadsheet_saves_it(separator, tmp_path):
    text = "Our CTs,,\r\n\r\nSplit, File ,SITE\r\nTrain,cts\\a.nrrd,Pelvis\r\n,,\r\ntest,b.nrrd,thorax\r\n"
    (tmp_path / "manifest.csv").write_bytes(text.replace(",", separator).encode("utf-8-sig"))
    assert list_subjects(tmp_path, "train") == [Subject(tmp_path / "cts" / "a.nrrd", "pelvis")]
