"""`roi_template.json` was written by release 0.2.0."""

from pathlib import Path

from cbct_correction import measure
from support.bodies import ball, body, image, voxels_of


def test_a_template_of_the_first_release_opens_whole():
    result = measure(image(body()), rois=Path(__file__).with_name("roi_template.json"))
    assert [(roi.name, roi.tissue, roi.expected_hu, roi.tolerance_hu, roi.self_placed) for roi in result.rois] == [
        ("Muscle é", "muscle", 50, 5, False),
        ("Rib", "bone", 700, None, False),
        ("Fat 1", "fat", None, None, True),
    ]
    assert result.rois[0].grid.to_world[:2, 0].round(2).tolist() == [7.79, 4.5]  # 9 mm, turned by 30 degrees
    assert (voxels_of(result.rois[1]) == ball((35, 25, -10), 9)).all()
    assert [result["rois", roi.name, "mean"] for roi in result.rois] == [[50], [700], [-100]]
    assert result.verdict(0) == "pass"
