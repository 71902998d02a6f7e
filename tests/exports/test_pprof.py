import os
import re
import subprocess

import pytest
from support import ROOT, report

from exports.tapes import FIXTURES, MS, ODD_NAMES, US, Job, Track, export, printable

PPROF = next(ROOT.glob(".venv/go/go/pkg/tool/*/pprof"), None)
pytestmark = pytest.mark.skipif(not PPROF, reason="scripts/setup has not installed Go")


@pytest.fixture
def top(tmp_path):
    """Each name's (own, cumulative) amount, as pprof lists them."""

    def run(tape, *options, window=()):
        profile = export(tape, tmp_path / "t.pprof", *window)
        done = subprocess.run(
            [PPROF, "-top", "-unit=ns", "-nodefraction=0", *options, profile],
            env=os.environ | {"HOME": str(tmp_path)},
            capture_output=True,
            text=True,
        )
        assert (done.returncode, done.stderr) == (0, "")
        rows = re.findall(r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+%  (.*)$", done.stdout, re.M)
        return {name: (int(own), int(total)) for own, total, name in rows}

    return run


def test_gpu_time_is_under_the_scopes_that_launched_it(top, training):
    gemm = 2 * MS + 1
    assert top(training) == {
        "gemm<float>": (gemm, gemm),
        "forward": (0, gemm),
        "node": (MS, MS),
        "copy host_to_device": (MS, MS),
        "step": (0, gemm + 2 * MS),
        "memset": (250, 250),
        "(outside scopes)": (0, 250),
    }
    assert top(training, "-sample_index=gpu_work")["step"] == (0, 4)


def test_estimated_work_has_a_tag(top, estimates):
    assert top(estimates)["gemm"] == (3 * MS, 3 * MS)
    assert top(estimates, "-tagignore=estimated=true")["gemm"] == (MS, MS)


def test_cpu_time_leaves_out_inner_scopes_and_waits(top, training):
    assert top(training, "-sample_index=cpu") == {
        "step": (5 * MS, 10 * MS),
        "forward": (2 * MS, 2 * MS),
        "cuStreamSynchronize": (3 * MS, 3 * MS),
        "stuck": (7 * MS, 7 * MS),
        "request": (13 * MS, 13 * MS),
        "(ranges)": (0, 13 * MS),
    }


def test_a_window_cuts_the_time(top, training):
    found = top(training, window=["--from", "4ms", "--to", "6200us"])
    assert (found["gemm<float>"][0], found["node"][0]) == (MS + 1, 200 * US)


def test_tags_choose_a_rank(top, two_hosts):
    assert top(two_hosts, "-tagfocus=rank=^0$") == {
        "on_north": (2 * MS, 2 * MS),
        "north": (0, 2 * MS),
    }


def test_without_gpu_work_cpu_time_is_shown_first(top, tape):
    with Track(tape) as track:
        Job(track).scope(["alone"], 0, MS)
    assert top(tape) == {"alone": (MS, MS)}


def test_odd_names_stay_text_and_distinct(top, odd_names):
    found = top(odd_names, "-sample_index=cpu")
    assert found == {printable(name): (MS, MS) for name in ODD_NAMES}


def test_a_real_recording_adds_up_to_its_report(top):
    tape = FIXTURES / "eager.tape"
    found = top(tape)
    for kernel in report(tape)["kernels"]:
        assert found[kernel["short_name"]][0] == kernel["total_ns"]
