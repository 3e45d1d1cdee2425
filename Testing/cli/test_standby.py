import json
import subprocess
import sys

from CBCTCorrectionLib import MODULE_FOLDER


def test_it_runs_the_command_that_arrives_on_stdin_and_exits_with_its_code(tmp_path):
    command, pipe = [sys.executable, "-m", "cbct_correction.cli.standby"], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, cwd=MODULE_FOLDER) as child:
        print(json.dumps(["correct", str(tmp_path / "Zoé.nrrd"), str(tmp_path / "out.nrrd")]), file=child.stdin)
        child.stdin.flush()
        first, *_, last = map(json.loads, child.stdout)
        assert child.wait() == 1
    assert (first["event"], last["event"]) == ("start", "error")
    assert "Zoé.nrrd" in last["message"]
