import csv
import json
import re
from html.parser import HTMLParser

import numpy as np
import pytest
import SimpleITK as sitk

from cbct_correction import load_model, measure
from cbct_correction.cli.main import main
from cbct_correction.evaluation import metrics
from cbct_correction.evaluation.summary import summarise
from cbct_correction.io.record import Record
from support.bodies import GRID, X, Y, ball, body, image, rigid, shaded
from support.dicom import ct_slices, dataset, save
from support.structures import registration, square, structure_set

CT = body().astype(np.int16)
NAME = '=<script>"Zoé" & $x^$'


@pytest.fixture(autouse=True)
def in_a_folder_with_scans(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CBCT_CORRECTION_DEBUG", raising=False)
    for name, hu in (("cbct", shaded(body(noise_hu=10))), ("corrected", body(noise_hu=10)), ("ct", CT)):
        sitk.WriteImage(image(hu), f"{name}.nrrd")


def as_json(capfd, arguments):
    assert main(["measure", *arguments.split(), "--json"]) == 0, capfd.readouterr().err
    return json.loads(capfd.readouterr().out)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.text, self.tags, self.links = "", set(), []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for key, value in attributes if key in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_json_is_the_python_calls_result_and_nothing_else(capfd):
    names = ("cbct.nrrd", "corrected.nrrd")
    found = as_json(capfd, "cbct.nrrd corrected.nrrd --reference ct.nrrd --auto-rois")
    assert found == measure({n: sitk.ReadImage(n) for n in names}, sitk.ReadImage("ct.nrrd"), auto_rois=True).as_dict()
    assert [entry["verdict"] for entry in found["images"]] == ["fail", "pass"]
    assert {"name", "me", "mae", "psnr", "ssim", "ncc"} <= set(as_json(capfd, "cbct.nrrd")["images"][0])


def test_the_table_shows_verdicts_against_the_given_tolerances(capsys):
    assert main(["measure", "corrected.nrrd", "--reference", "ct.nrrd", "--max-mae-hu", "5"]) == 0
    assert re.search(r"MAE \(HU\) +[78]\.\d \(fail\) +at most 5\n", capsys.readouterr().out)


def test_a_new_metric_is_one_file_that_reaches_every_output(tmp_path, monkeypatch, capfd):
    (tmp_path / "peak.py").write_text(
        "from cbct_correction.evaluation.rows import Limit, Row\n"
        "def rows(inputs):\n"
        "    peaks = [float(hu.max()) for hu in inputs.study.volumes]\n"
        "    yield Row('Extremes', 'Peak', ('peak_hu',), peaks, 'HU', limit=Limit(high=500))\n"
    )
    monkeypatch.setattr(metrics, "__path__", [*metrics.__path__, str(tmp_path)])
    assert main(["measure", "ct.nrrd", "--csv", "t.csv", "--report", "r.html"]) == 0
    assert re.search(r"Peak \(HU\) +700.0 \(fail\)", capfd.readouterr().out)
    assert "Extremes,Peak (HU),700.0,at most 500,fail" in (tmp_path / "t.csv").read_text("utf-8")
    assert "Peak (HU)" in Page(tmp_path / "r.html").text
    (found,) = as_json(capfd, "ct.nrrd")["images"]
    assert (found["peak_hu"], found["reasons"][0]) == (700, "Peak is 700.0 HU, and should be at most 500 HU.")
    (line,) = summarise(measure(image(CT)))["sections"]["Extremes"]  # which is what the panel shows
    assert line["cells"] == [{"text": "700.0", "verdict": "fail", "why": ""}]


def test_the_report_is_self_contained_and_names_stay_text(tmp_path):
    (tmp_path / "points.csv").write_text('name,x,y,z\n"{}",0,0,0'.format(NAME.replace('"', '""')), "utf-8")
    outputs = "--rois points.csv --report r.html --csv t.csv --reference ct.nrrd"
    assert main(["measure", "cbct.nrrd", "corrected.nrrd", "--name", "CBCT", "--name", NAME, *outputs.split()]) == 0
    page = Page(tmp_path / "r.html")
    assert [link[:22] for link in page.links] == ["data:image/png;base64,"] * 9
    assert "script" not in page.tags
    for text in (f"Error: {NAME} minus the reference", f"{NAME}\n", "not a standard", "Histogram"):
        assert text in page.text
    with (tmp_path / "t.csv").open(encoding="utf-8-sig") as file:
        header, *rows = csv.reader(file)
    assert header[3] == f"'{NAME}"
    assert rows[0][1] == "Mean error (HU)"
    assert float(rows[0][2]) < -100
    assert not [cell for row in rows for cell in row if cell.startswith("=")]


def test_the_report_of_correct_names_the_model(tmp_path):
    assert main(["correct", "cbct.nrrd", "out.nii.gz", "--report", "r.html"]) == 0
    text = Page(tmp_path / "r.html").text
    assert f"'shading' sha256 {load_model().sha256}" in text
    assert "Change: Corrected minus CBCT" in text


def test_the_report_says_whose_scan_it_is_unless_it_is_anonymous(tmp_path):
    scanner = {"Manufacturer": "Acme", "ManufacturerModelName": "Cone 1"}
    save_series(tmp_path / "Doe_cbct", "1.1", PatientID="ID-4711", AcquisitionDate="20240301", **scanner)
    (tmp_path / "ct.nrrd").rename("Doe_ct.nrrd")
    (tmp_path / "Doe_table.csv").write_text("HU,density\n-1000,0\n1000,2")
    sitk.WriteImage(image(ball((99, 0, 0), 6).view(np.uint8)), "Doe_fat.nrrd")
    command = "measure Doe_cbct --reference Doe_ct.nrrd --rois Doe_fat.nrrd --report r.html --depth-point 0 0 0"
    command += " --density-table Doe_table.csv"
    for flags, shown in (("", True), (" --anonymous", False)):
        assert main((command + flags).split()) == 0
        text = Page(tmp_path / "r.html").text
        assert [word in text for word in ("ID-4711", "2024-03-01", "Doe_ct.nrrd", "Doe")] == [shown] * 4
        assert all(word in text for word in ("Acme Cone 1", "Signature", "fat\n"))


def test_the_report_shows_borrowed_tissue_and_uncertainty_with_their_shares(tmp_path, capfd):
    sitk.WriteImage(image(CT)[:44], "half.nrrd")
    Record(guide="c0ffee").store_on(extended := image(CT))
    sitk.WriteImage(extended, "extended.nrrd")
    sitk.WriteImage(image(np.select([X > 0, Y > 0], [-1, 80], 20).astype(np.int16)), "map.nrrd")
    (tmp_path / "who.json").write_text('{"patient_id": "<ID-7>"}')
    found = as_json(capfd, "half.nrrd extended.nrrd --uncertainty map.nrrd --report r.html --header who.json")
    assert [found["images"][1][key] for key in ("borrowed_percent", "uncertain_percent")] == pytest.approx(
        [50, 50], abs=1
    )
    text = Page(tmp_path / "r.html").text
    assert all(words in text for words in ("planning CT: 50% of the body", "above 50 HU in 50% of the body", "<ID-7>"))


def test_a_template_saved_with_the_ct_judges_without_it(capfd):
    as_json(capfd, "cbct.nrrd --reference ct.nrrd --auto-rois --save-template mine.json")
    verdicts = [as_json(capfd, f"{n}.nrrd --rois mine.json")["images"][0]["verdict"] for n in ("cbct", "corrected")]
    assert verdicts == ["fail", "pass"]


def test_an_itk_transform_aligns_the_reference(capfd):
    sitk.WriteImage(image(CT, rigid((0, 0, 90), (40, 0, 9))), "moved.nrrd")
    sitk.WriteTransform(sitk.Euler3DTransform((0, 0, 0), 0, 0, np.pi / 2, (40, 0, 9)), "to_ct.tfm")
    assert as_json(capfd, "ct.nrrd --reference moved.nrrd --transform to_ct.tfm")["images"][0]["mae"] < 0.01


def save_series(folder, frame, shift_mm=(0, 0, 0), **attributes):
    slices = ct_slices(CT, (3, 3, 3), FrameOfReferenceUID=frame, **attributes)
    for k, piece in enumerate(slices):
        piece.ImagePositionPatient = (GRID.positions(np.array([k, 0, 0])) + shift_mm).tolist()
    save(slices, folder)


def test_a_dicom_registration_is_found_and_moves_the_ct_with_its_structures(tmp_path, capfd):
    save_series(tmp_path / "cbct", "1.1")
    save_series(tmp_path / "ct", "1.2", (0, 60, 30))
    save([structure_set({"Fat": [square((99, 60, z), 6) for z in (28.5, 31.5)]}, "1.2")], tmp_path / "structures")
    assert main(["measure", "cbct", "--reference", "ct"]) == 1
    assert "--register" in capfd.readouterr().err
    steps = rigid((0, 0, 90), (0, 0, 30)), rigid((0, 0, -90), (0, 60, 0))
    save([registration("1.2", "1.1", *steps)], tmp_path / "cbct" / "reg")
    (found,) = as_json(capfd, "cbct --reference ct --rois structures")["images"]
    assert (found["mae"], found["rois"]["Fat"]["mean"]) == (0, -100)
    save([registration("1.2", "1.1", rigid(shift_mm=(0, 58, 30)))], tmp_path / "ct" / "reg")
    assert main(["measure", "cbct", "--reference", "ct"]) == 1
    assert "different DICOM registrations" in capfd.readouterr().err
    assert as_json(capfd, "cbct --reference ct --transform cbct/reg")["images"][0]["mae"] == 0


@pytest.mark.parametrize(("drawn_on", "x_mm"), [("1.8", 99), ("1.9", 69)])
def test_in_a_shared_frame_of_reference_structures_stay_with_their_own_series(tmp_path, capfd, drawn_on, x_mm):
    save_series(tmp_path / "cbct", "1.1", SeriesInstanceUID="1.8")
    save_series(tmp_path / "ct", "1.1", (-30, 0, 0), SeriesInstanceUID="1.9")
    structures = structure_set({"Fat": [square((x_mm, 0, z), 6) for z in (-1.5, 1.5)]}, "1.1")
    study = dataset(RTReferencedSeriesSequence=[dataset(SeriesInstanceUID=drawn_on)])
    structures.ReferencedFrameOfReferenceSequence = [dataset(RTReferencedStudySequence=[study])]
    save([structures], tmp_path / "structures")
    sitk.WriteTransform(sitk.TranslationTransform(3, (-30, 0, 0)), "to_ct.tfm")
    (found,) = as_json(capfd, "cbct --reference ct --transform to_ct.tfm --rois structures")["images"]
    assert found["rois"]["Fat"]["mean"] == -100


def test_another_patients_ct_is_refused(tmp_path, capfd):
    save_series(tmp_path / "cbct", "1.1", PatientID="Patient-A")
    save_series(tmp_path / "ct", "1.1", PatientID="Patient-B")
    assert main(["measure", "cbct", "--reference", "ct"]) == 1
    message = capfd.readouterr().err
    assert "different patient IDs" in message
    assert "Patient-" not in message
    assert main(["measure", "cbct", "ct"]) == 1
    assert as_json(capfd, "cbct --reference ct --same-patient")["images"][0]["mae"] == 0
    save_series(tmp_path / "own", "1.1", PatientID="PATIENT-a")
    assert main(["measure", "cbct", "--reference", "own"]) == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--reference far.nrrd", "not aligned"),
        ("--rois absent.json", "neither a file nor a bundled template"),
        ("--rois points.csv --csv points.csv", "overwrite the input"),
        ("--csv ct.nrrd", "must end in .csv"),
        ("--rois points.csv --cnr CTV fat", "'CTV'"),
        ("--uncertainty ct.nrrd", "must be the map"),
        ("--header points.csv", "not valid JSON"),
        ("--register", "need --reference"),
        ("--reference ct.nrrd --transform points.csv", "must be DICOM too"),
        ("--save-template none.json", "no ROIs"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing_behind(tmp_path, capfd, arguments, cause):
    sitk.WriteImage(image(CT, rigid(shift_mm=(30, 0, 0))), "far.nrrd")
    (tmp_path / "points.csv").write_text("x,y,z\n0,0,0")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(["measure", "cbct.nrrd", "--report", "r.html", *arguments.split()]) == 1
    out, err = capfd.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert cause in err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
