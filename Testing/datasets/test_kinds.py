import pytest

from cbct_correction.datasets.kinds import Kind, kind_of
from cbct_correction.datasets.survey import Survey
from cbct_correction.options.correction import BatchOptions
from cbct_correction.progress import silent
from support.dicom import dataset
from support.shared_data import shared_data


@pytest.mark.parametrize(
    ("model", "attributes", "kind"),
    [
        ("Halcyon - PVA", {}, Kind.CBCT),
        ("SOMATOM go.Sim", {"SeriesDescription": "CT for CBCT match"}, Kind.PLANNING_CT),
        ("Unheard of", {"ScanOptions": ["HELICAL MODE"]}, Kind.PLANNING_CT),
        ("Unheard of", {"SpiralPitchFactor": 0.8}, Kind.PLANNING_CT),
        ("Unheard of", {"SeriesDescription": "CBCT", "Manufacturer": "Varian Medical Systems"}, Kind.UNDECIDED),
        ("Mobile", {}, Kind.UNDECIDED),
        (None, {}, Kind.UNDECIDED),
        ("Elekta XVI", {"ScanOptions": "HELIX"}, Kind.UNDECIDED),
    ],
)
def test_the_scanner_decides_and_doubt_is_not_guessed(model, attributes, kind):
    assert kind_of([], dataset(ManufacturerModelName=model, **attributes), BatchOptions()) is kind


def test_scanners_that_the_user_names_come_first():
    header = dataset(Manufacturer="Maker", ManufacturerModelName="Discovery")
    assert kind_of([], header, BatchOptions(cbct_scanners="other, maker disc")) is Kind.CBCT
    assert kind_of([], header, BatchOptions(cbct_scanners="maker", ct_scanners="maker")) is Kind.UNDECIDED
    assert kind_of([], header, BatchOptions(cbct_scanners=" ,")) is Kind.PLANNING_CT


def test_the_real_exports_are_told_apart():
    scans = Survey(shared_data("real"), BatchOptions(), silent).scans
    assert {scan.place.name: scan.kind for scan in scans if scan.kind is not Kind.CBCT} == {
        "abdomen-ct": Kind.PLANNING_CT
    }
    assert len(scans) == 5


def test_a_name_counts_only_where_the_scanner_does_not_tell():
    assert kind_of(["CBCT 3"], {"ManufacturerModelName": "Unheard of"}) is Kind.CBCT
    assert kind_of(["CBCT 3"], {"ManufacturerModelName": "SOMATOM"}) is Kind.PLANNING_CT
    assert kind_of(["CBCT 3"], {"ManufacturerModelName": "XVI"}, corrected=True) is Kind.CORRECTED


@pytest.mark.parametrize("name", ["cbct_large_fov", "CBCT FOV260", "cbct_high-dose", "cbct_not_corrected"])
def test_a_protocol_in_the_name_does_not_hide_a_scan(name):
    assert kind_of([name]) is Kind.CBCT
    assert kind_of([f"{name}_mask"]) is Kind.NO_SCAN
