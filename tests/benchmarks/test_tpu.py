import os
import subprocess
import sys

import pytest

from tests.training.toys import ROOT

pytestmark = pytest.mark.slow


def rows_of(*flags, path=ROOT):
    command = [sys.executable, ROOT / "benchmarks/tpu.py", "--datasets=mnist", "--presets=paper"]
    # A namespace with no interfaces keeps libtpu off the network whatever it tries.
    command = ["unshare", "--net", "--map-root-user"] * (path != ROOT) + command
    done = subprocess.run(
        [*command, "--methods=idnt", *flags],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (ROOT, path)))},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    head, _, *rows = (line[2:-2].split(" | ") for line in done.stdout.splitlines() if "|" in line)
    return [dict(zip(head, row, strict=True)) for row in rows]


def test_every_stage_and_the_test_are_lowered_for_a_tpu_with_plain_convolutions():
    rows = rows_of("--lower-only")
    assert "pairwise test" in [row["Program"] for row in rows]
    steps = {row["Stage"]: row["Convolutions"] for row in rows if row["Program"] == "all steps"}
    # Two layers forward, two for their weights' gradients, and one back to the first's output.
    assert steps == dict.fromkeys(
        ["warm-up", "transition", "transition, pruned", "correction"], "5"
    )


def test_they_compile_for_a_tpu_and_fit():
    if not (libtpu := os.environ.get("IDNT_TEST_LIBTPU")):
        pytest.skip("IDNT_TEST_LIBTPU names no folder with libtpu")
    steps = [row for row in rows_of(path=libtpu) if row["Program"] == "all steps"]
    assert [row["Result"] for row in steps] == ["fits"] * 4
