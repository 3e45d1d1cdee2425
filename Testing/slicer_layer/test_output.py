import subprocess
import sys

import pytest

from cbct_correction.progress import silent
from CBCTCorrectionLib.process.output import ChildOutput


def test_events_arrive_however_the_pipe_cuts_them() -> None:
    steps: list[tuple[float, str]] = []
    output = ChildOutput(lambda fraction, step: steps.append((fraction, step)))
    stream = (
        '{"event":"start","pid":7}\r\n{"event":"progress","fraction":0.5,"step":"lire é"}\n'
        'a library\'s chatter\n42\n{"event":"result","output":"x"}\n'
    )
    for byte in stream.encode():
        output.addStdout(bytes([byte]))
    assert (output.pid, steps, output.result) == (7, [(0.5, "lire é")], {"event": "result", "output": "x"})
    assert output.log == "a library's chatter\n42"
    assert output.failure(succeeded=True) is None


def test_a_result_does_not_excuse_a_failed_exit() -> None:
    output = ChildOutput(silent)
    output.addStdout(b'{"event":"result"}\n')
    assert "stopped unexpectedly" in str(output.failure(succeeded=False))


def test_an_exit_without_a_result_is_a_failure() -> None:
    assert "gave no reason" in str(ChildOutput(silent).failure(succeeded=True))


def test_the_engines_message_is_passed_on_as_it_is() -> None:
    output = ChildOutput(silent)
    output.addStderr(b"a warning\n")
    output.addStdout(b'{"event":"error","message":"x is not a model."}\n')
    assert output.failure(succeeded=False) == "x is not a model."


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import absent_package", "ModuleNotFoundError: No module named 'absent_package'"),
        ("import faulthandler; faulthandler._sigabrt()", "Fatal Python error: Aborted"),
    ],
)
def test_a_crash_is_summed_up_by_its_cause(code: str, cause: str) -> None:
    crashed = subprocess.run([sys.executable, "-X", "faulthandler", "-c", code], capture_output=True)
    output = ChildOutput(silent)
    output.addStderr(crashed.stderr)
    assert output.failure(succeeded=False) == f"The background process stopped unexpectedly: {cause}"


def test_only_the_end_of_a_long_log_is_kept() -> None:
    output = ChildOutput(silent)
    output.addStderr(b"warning\n" * 100_000 + b"last \xff")
    assert len(output.log) <= 20_000
    assert output.log.endswith("last \ufffd")
