import pytest

from cbct_correction.errors import CBCTError
from cbct_correction.simulation.rtk.scanner import bundled_scanners, find_scanner, read_scanner
from support.cone_beam import SMALL_SCANNER


def test_the_bundled_scanners_have_their_fields_of_view():
    fields = {name: round(read_scanner(path).field_mm) for name, path in bundled_scanners().items()}
    assert fields == {"elekta": 408, "rossi-c-arm": 208, "varian-full-fan": 263, "varian-half-fan": 465}


def test_a_file_saved_on_windows_with_other_spellings_is_the_same_scanner(scanner_file):
    plain = read_scanner(scanner_file)
    text = SMALL_SCANNER.replace("arc_degrees", "Arc-Degrees").replace("= 90", "= 90.0").replace("\n", "\r\n")
    scanner_file.write_bytes(text.encode("utf-8-sig"))
    assert read_scanner(scanner_file) == plain


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("format_version = 1", "format_version = 2", "is 2, and this CBCTCorrection reads 1"),
        ("views = 90", "", "does not give views"),
        ("views", "veiws", "did you mean views"),
        ("views = 90", "views = 90\nViews = 80", "set twice"),
        ("views = 90", "views = '90'", "must be a number"),
        ("scatter = 0.1", "scatter = nan", "between 0 and 1"),
        ("scatter = 0.1", "scatter = 0,1", "not TOML"),
        ("scatter = 0.1", "[beam]", "no heading"),
        ("= 210", "= 185", "at least 197"),
        ("= 210", "= 210\noffset_mm = 100", "needs arc_degrees = 360"),
        ("= 210", "= 360\noffset_mm = 190", "misses the isocentre"),
        ("= 1500", "= 900", "must exceed"),
        ("pixel_mm = 1.0", "pixel_mm = 0.1", "26 mm wide"),
    ],
)
def test_a_faulty_scanner_is_refused_with_the_cause(scanner_file, old, new, cause):
    scanner_file.write_text(SMALL_SCANNER.replace(old, new))
    with pytest.raises(CBCTError, match=cause):
        read_scanner(scanner_file)


def test_an_unknown_name_lists_the_bundled_scanners():
    with pytest.raises(CBCTError, match="elekta, rossi-c-arm"):
        find_scanner("varian")
