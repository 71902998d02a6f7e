"""uprofile's logs."""

import pytest
from support import by, report
from traces import events_of, imported, refused

NOW = 1_700_000_000_000


def log_of(first=NOW):
    return (
        f"proc_mem;{first};2048;512\n"
        f"sys_mem;{first};8000;6000;1000\n"
        f"cpu;{first + 1};3;12.500000\n"
        f"gpu;{first + 2};1;40,000000\n"
        f"gpu_mem;{first + 2};1;100;400\n"
        f"time_event;{first + 10};ready\n"
        f"time_exec;{first + 50};{first + 5};load;model\n"
        f"time_exec;{first + 100};{first + 20};infer\n"
    )


def write(path, text):
    path.write_bytes(text.encode())
    return path


@pytest.mark.parametrize("ending", ["\n", "\r\n", " \n \n"])
def test_every_type_of_line(tmp_path, ending):
    tape, _ = imported(tmp_path, write(tmp_path / "run.log", log_of().replace("\n", ending)))
    found = report(tape)
    assert found["start"]["epoch_ns"] == NOW * 1_000_000
    assert [(each["pid"], each["command"]) for each in found["processes"]] == [(None, "run.log")]
    assert events_of(tape, "scope", "name", "start_ns", "duration_ns") == [
        ("load;model", 5_000_000, 45_000_000),
        ("infer", 20_000_000, 80_000_000),
    ]
    assert events_of(tape, "mark", "name", "start_ns") == [("ready", 10_000_000)]
    assert {row[0]: row[1:] for row in events_of(tape, "metric", "name", "value", "core")} == {
        "process_resident": (2048 * 1024, None),
        "process_shared": (512 * 1024, None),
        "memory_total": (8000 * 1024, None),
        "memory_available": (6000 * 1024, None),
        "memory_free": (1000 * 1024, None),
        "core_use": (12.5, 3),
        "gpu_use": (40, None),
        "gpu_memory": (100 * 1024, None),
        "gpu_memory_total": (400 * 1024, None),
    }
    assert [device["uuid"] for device in found["devices"]] == ["GPU 1 of run.log"]


def test_times_since_boot_are_no_date(tmp_path):
    found = report(imported(tmp_path, write(tmp_path / "boot.log", log_of(0)))[0])
    assert (found["start"]["epoch_ns"], found["start"]["uptime_ns"]) == (None, 0)
    assert found["duration_ns"] == 100_000_000


@pytest.mark.parametrize("older", [0, 1])
@pytest.mark.parametrize("names", [["run.log"], ["run_0.log", "run_1.log"]])
def test_a_rotated_pair_is_one_process(tmp_path, older, names):
    write(tmp_path / f"run_{older}.log", log_of())
    write(tmp_path / f"run_{1 - older}.log", log_of(NOW + 99))
    found = report(imported(tmp_path, *(tmp_path / name for name in names))[0])
    assert [(each["start_ns"], each["end_ns"]) for each in found["processes"]] == [(0, 199_000_000)]
    assert by("name", found["scopes"])["infer"]["count"] == 2
    assert (len(found["devices"]), found["gaps"]) == (1, [])
    assert "to import both" in imported(tmp_path, tmp_path / "run_0.log")[1]


def test_a_half_left_by_an_earlier_run_is_set_apart(tmp_path):
    write(tmp_path / "run_1.log", log_of(NOW - 3_600_000))
    write(tmp_path / "run_0.log", log_of())
    tape, said = imported(tmp_path, tmp_path / "run.log")
    assert "run_1.log ends long before" in said
    assert [gap["count"] for gap in report(tape)["gaps"]] == [1]


def test_logs_that_only_look_rotated_stay_apart(tmp_path):
    logs = [write(tmp_path / f"rank_{rank}.log", log_of(NOW + rank)) for rank in (0, 1)]
    found = report(imported(tmp_path, *logs)[0])
    assert (len(found["processes"]), len(found["devices"])) == (2, 2)


def test_bad_lines_are_counted_and_a_cut_line_is_not_trusted(tmp_path):
    bad = [
        f"cpu;{NOW};0;-nan",
        f"time_exec;{NOW};{NOW + 1};backwards",
        f"sys_mem;{NOW};1;2",
        f"proc_mem;{NOW};1;2;3",
        "time_event;17;another clock",
        "rest of a title",
    ]
    text = log_of() + "\n".join(bad) + f"\nproc_mem;{NOW + 200};2048;5"
    tape, said = imported(tmp_path, write(tmp_path / "run.log", text))
    assert "2 scopes, 1 mark, 9 readings" in said
    assert "not valid uprofile lines: 6" in said
    assert "run.log:9" in said
    assert "is cut off" in said
    assert report(tape)["duration_ns"] == 100_000_000


def test_refusals(tmp_path):
    assert "no whole and valid" in refused(tmp_path, write(tmp_path / "a.log", "cpu;x\n"))
    long = write(tmp_path / "a.log", log_of() + "x" * (2 << 20))
    assert "a.log:9: the line is longer" in refused(tmp_path, long)
