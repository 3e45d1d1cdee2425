import pytest

from cbct_correction import CBCTError
from cbct_correction.evaluation.depth.density_table import DensityTable


def read(tmp_path, text):
    (tmp_path / "table.csv").write_bytes(text.encode())
    return DensityTable.read(tmp_path / "table.csv")


@pytest.mark.parametrize(
    "text",
    [
        "HU,density\n-1000,0.001\n0,1\n1200,1.695\n",
        "-1000,0.001\n0,1.0\n1200,1.695",
        "# 120 kV\n-1000  0.001\n0  1\n1200  1.695",
        "\ufeffCT 1, 120 kV;;\r\n\r\nInsert;Rel. electron density;CT number\r\n"
        "Bone;1,695;1.200\r\nAir;0,001;-1.000\r\n;1;0\r\n",
        'Mean HU,Mass density (g/cm3),RED\n"-1,000",0.0012,0.001\n0,1,1\n0,1,1\n"1,200",1.82,1.695\n,,\nIn May',
        "HU\tSPR\n[HU]\t-\n\N{MINUS SIGN}1000\t1E-03\n0\t1\n1200\t1.695\n",
    ],
)
def test_a_table_is_read_as_people_save_it(tmp_path, text):
    table = read(tmp_path, text)
    assert (table.hu, table.density) == ([-1000, 0, 1200], [0.001, 1, 1.695])
    assert table([-2000, 600, 9000]) == pytest.approx([0.001, 1.3475, 1.695])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("HU,density\n-1000,0\n0,one\n1000,1.5", "Line 3: the density is 'one'"),
        ("HU,density\n-1000,0\n0,\n1000,1.5", "Line 3"),
        ("HU,density\n-1000,0\n0,1\n1000,1,5", "more cells than the header"),
        ("HU,density\n-1000,0\n0,1\n0,1.1\n1000,1.5", "Each HU needs one density"),
        ("HU,density\n-1000,0\n0,1\n500,13\n1000,1.5", "goes from 13"),
        ("HU,density\n-1000,1\n0,1000\n1000,1500", "relative to water"),
        ("HU,density\n0,0\n1000,1\n2000,1.5", "from air"),
        ("HU 80 kV,HU 120 kV,density\n-1000,-1000,0", "could each be meant"),
        ("", "needs columns"),
    ],
)
def test_a_wrong_or_ambiguous_table_is_refused_with_the_cause(tmp_path, text, cause):
    with pytest.raises(CBCTError, match=rf"table\.csv.*{cause}"):
        read(tmp_path, text)
