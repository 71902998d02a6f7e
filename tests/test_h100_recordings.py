"""What the report makes of real jobs with a known cause; fixtures/README.md describes them."""

import json

import pytest
from sampled import NVDISASM, blamed, hottest, kernel_json
from support import ROOT, by, gputape, report

TAPES = ROOT / "tests/fixtures/h100"
BARRIER_LINE = 35


def test_jax_steps_are_its_graph_launches_and_not_its_compilers_scopes():
    steps = report(TAPES / "jax.tape")["steps"]
    assert (steps["source"], steps["count"]) == ("graph", 200)


def test_the_overhead_of_a_step_is_what_it_takes_longer_than_without_gputape():
    found = report(TAPES / "graph_decode.tape")
    added_ns = found["steps"]["steady"]["mean_ns"] - 950_000
    assert found["cost"]["job"]["step_ns"] == pytest.approx(added_ns, rel=0.15)


def test_a_decode_loop_between_windows_has_the_gpu_times_of_full_mode():
    full, default = report(TAPES / "decode_full.tape"), report(TAPES / "decode_default.tape")
    assert (default["findings"], default["steps"]["slowdown"]) == ([], None)
    assert default["steps"]["p50_ns"] == pytest.approx(950_000, rel=0.02)
    traced = by("name", full["kernels"])
    for row in default["kernels"][:5]:
        assert row["traced_count"] == 0
        assert row["mean_ns"] == pytest.approx(traced[row["name"]]["mean_ns"], rel=0.03)


def test_the_scope_with_the_gpus_work_shows_beside_a_long_compilation():
    text = gputape("report", TAPES / "jax.tape").stdout
    assert "XlaModule:#hlo_module=jit_train_step" in text
    assert 'NVIDIA H100 80GB HBM3 "Xla' in text


@pytest.mark.skipif(not NVDISASM, reason="needs nvdisasm")
def test_a_barrier_stall_is_blamed_on_its_barrier():
    detail = kernel_json(TAPES / "barrier.tape", "barrier_imbalance")
    assert detail["pc_samples"]["leading_stall"] == "barrier"
    assert blamed(hottest(detail["disassembly"][0])[1]) == BARRIER_LINE


def test_measures_have_their_lines_without_a_disassembler():
    tape = TAPES.parent / "tutorial/measured"
    detail = kernel_json(tape, "naive", env={"GPUTAPE_NVDISASM": "/none"})
    assert [place["line"] for place in detail["measures"]["sass"]["uncoalesced"]["worst"]] == [
        16
    ] * 3


def test_counters_tell_what_bounds_each_kernel():
    kernels = by("name", report(TAPES / "counters.tape")["bounds"]["kernels"])
    assert {name: row["verdict"] for name, row in kernels.items()} == {
        "streaming": "memory_bound",
        "arithmetic": "compute_bound",
        "lonely": "neither",
        "tiny": None,
    }


def test_a_slowdown_names_the_kernel_and_not_the_wait_for_it():
    (finding,) = report(TAPES / "slowdown.tape")["findings"]
    assert finding["text"].startswith("Slowdown: from step 120 ")
    assert "kernel sm80_xmma_gemm" in finding["text"]
    assert "waiting" not in json.dumps(finding)


def kinds_of(result):
    return [finding["kind"] for finding in result["findings"]]


def test_lightnings_training_and_validation_are_different_steps():
    steps = report(TAPES / "lightning.tape")["steps"]
    assert (steps["count"], steps["validation"]["count"], steps["slow"]["count"]) == (48, 50, 0)
    assert steps["p50_ns"] == pytest.approx(60e6, rel=0.01)


def test_the_warm_up_of_generate_is_in_no_finding_and_no_percentile():
    result = report(TAPES / "generate.tape")
    assert kinds_of(result) == ["launch_bound"]
    assert result["idle"][0]["steady"]["from_ns"] == result["steps"]["steady"]["from_ns"]
    assert result["steps"]["p99_ns"] < 13e6


def test_a_stall_after_the_last_work_comes_first_and_weights_are_no_data():
    result = report(TAPES / "gil.tape")
    assert kinds_of(result)[:2] == ["death", "stall"] and "waiting_for_data" not in kinds_of(result)
    assert result["findings"][1]["cost_ns"] == pytest.approx(85.5e9, rel=0.01)


def test_a_graph_decode_is_not_blamed_for_its_tracing():
    result = report(TAPES / "graph_decode.tape")
    assert kinds_of(result) == []
    overhead_ns = result["idle"][0]["parts"]["gputape_overhead"]["ns"] / result["steps"]["count"]
    assert result["steps"]["p50_ns"] - overhead_ns == pytest.approx(0.95e6, rel=0.03)


def test_the_busy_table_leaves_start_up_out():
    table = gputape("report", TAPES / "jax.tape").stdout.split("GPU busy time")[1].split("Why")[0]
    assert "after start-up" in table and "98.9%" in table and "of span" not in table


def test_a_measured_launch_makes_no_slow_step():
    assert report(TAPES.parent / "tutorial/measured")["steps"]["slow"]["count"] == 0


def test_a_late_rank_comes_first():
    late = report(TAPES / "late_rank.tape")["findings"][0]
    assert (late["kind"], late["evidence"]["rank"]) == ("late_rank", 1)
    assert late["evidence"]["scope"] == "step/augment"


@pytest.mark.parametrize(("name", "cause"), [("absent_rank", "absent"), ("mismatch", "mismatch")])
def test_the_rank_that_hung_the_others_is_named(name, cause):
    (verdict,) = report(TAPES / f"{name}.tape")["verdicts"]
    assert (verdict["cause"], verdict["ranks"], verdict["waiting_ranks"]) == (cause, [1], [0, 2])
    assert verdict["collective"]["sequence"] == 10


def exported(tape, kinds):
    lines = gputape("export", tape, "--format", "ndjson", "--only", kinds).stdout.splitlines()
    return list(map(json.loads, lines))


def test_each_hang_is_exported_once_and_whole():
    tape = TAPES / "absent_rank.tape"
    hangs = [each["evidence"] for each in report(tape)["findings"] if each["kind"] == "hang"]
    assert len(hangs) == 2
    assert sorted((row["pid"], row["duration_ns"]) for row in exported(tape, "hang")) == sorted(
        (hang["pid"], hang["age_ns"]) for hang in hangs
    )


def test_a_measure_of_zero_is_known_and_one_of_a_whole_launch_has_no_pc():
    rows = [
        row
        for row in exported(TAPES.parent / "tutorial/measured", "device")
        if row["kind"] == "measure"
    ]
    assert rows and None not in {row["value"] for row in rows}
    assert {(row["value"], row["pc"]) for row in rows if row["cause"] == "tensor_permille"} == {
        (0, None)
    }
    assert None not in {row["pc"] for row in rows if row["cause"] == "sectors"}
