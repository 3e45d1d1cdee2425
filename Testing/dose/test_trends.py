from cbct_correction.dose.trends import judge
from cbct_correction.options.dose import ActionLevels

PLAN = {"target_gy": 60, "refused": None}


def day(date, d95=57, cord=20, gamma=99, body=0, depth=0):
    def structure(kind, planned, **today):
        planned = dict(zip(("mean", "d95", "d2"), planned, strict=True))
        return {"kind": kind, "planned": planned, "today": planned | today}

    structures = {
        "PTV": structure("target", (60, 57, 62), d95=d95),
        "Cord": structure("organ", (10, 1, 20), d2=cord),
        "Old PTV": structure("target", (0.2, 0.1, 0.3), mean=0.4),
    }
    depths = {"Arc": {"change": depth}}
    return {"date": date, "structures": structures, "gamma": gamma, "body_change_percent": body, "depths_mm": depths}


def test_the_sentence_says_which_levels_were_crossed_and_when():
    days = [day("2024-03-01"), day("2024-03-08", d95=53, body=-6), day("2024-03-15", cord=24, body=-8)]
    course = judge(PLAN, days, [], ActionLevels())
    assert course["summary"] == (
        "Action levels were crossed on 2 of 3 scans: target D95 (PTV) on 2024-03-08; organ D2 (Cord) on 2024-03-15; "
        "body volume 2 times, first on 2024-03-08."
    )
    assert [(one["value"], one["level"]) for one in course["crossings"]] == [(-7.02, -5), (-6, -5), (6.67, 5), (-8, -5)]


def test_a_change_for_the_better_crosses_nothing():
    course = judge(PLAN, [day("2024-03-01", d95=62, cord=10)], [], ActionLevels())
    assert course["summary"] == "No action level was crossed on 1 scan."


def test_the_levels_are_the_users():
    days = [day(None, gamma=94, depth=-3)]
    course = judge(PLAN, days, [], ActionLevels(min_gamma_percent=95, depth_mm=2))
    assert course["summary"].endswith("gamma pass rate on scan 1; beam depth (Arc) on scan 1.")


def test_a_quiet_course_does_not_hide_what_was_left_out():
    course = judge(PLAN | {"refused": "A wedge."}, [day("2024-03-01")], [{"error": "Cut."}], ActionLevels())
    assert course["summary"].endswith(", but no dose was calculated and 1 scan could not be evaluated.")
