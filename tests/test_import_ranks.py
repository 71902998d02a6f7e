"""Several traces in one tape: ranks, windows, devices and collectives."""

import shutil

import pytest
from support import by, gputape, report
from traces import PID, events_of, imported, launched, op, refused, step, write

SECOND = 10**9


def job(start=1000, pid=PID, device=0):
    return [step(1, start, 5000, pid=pid), *launched("k", 1, start + 100, pid=pid, device=device)]


def test_a_folder_of_ranks_is_one_tape_with_a_device_each(tmp_path):
    folder = tmp_path / "traces"
    folder.mkdir()
    for rank in range(12):
        write(folder / f"rank{rank}.pt.trace.json", job(1000 + rank), rank=rank, world_size=12)
    (folder / "README.txt").write_text("no trace")
    found = report(imported(tmp_path, folder)[0])
    assert [(each["rank"], each["start_ns"]) for each in found["processes"]] == [
        (rank, rank) for rank in range(12)
    ]
    assert [device["busy_ns"] for device in found["devices"]] == [100] * 12


def test_containers_that_share_a_pid_and_have_no_rank_stay_apart(tmp_path):
    files = [write(tmp_path / f"{i}.json", job(1000 + i, pid=1)) for i in range(2)]
    found = report(imported(tmp_path, *files)[0])
    assert len(found["processes"]) == 2
    assert set(by("uuid", found["devices"])) == {"GPU 0 of pid 1", "GPU 0 of pid 1 #2"}


def test_one_index_on_one_host_is_said_to_be_uncertain(tmp_path):
    def said(devices):
        files = [
            write(tmp_path / f"{rank}.json", job(pid=9 + rank, device=device), host_name="a")
            for rank, device in enumerate(devices)
        ]
        return imported(tmp_path, *files)[1]

    assert "same GPU index" in said([0, 0])
    assert "same GPU index" not in said([0, 1])


def test_a_uuid_identifies_a_device(tmp_path):
    files = [
        write(
            tmp_path / f"{rank}.json",
            job(1000 + 50 * rank, pid=9 + rank, device=rank),
            deviceProperties=[{"id": rank, "uuid": "GPU-1"}],
        )
        for rank in range(2)
    ]
    devices = report(imported(tmp_path, *files)[0])["devices"]
    assert [(device["uuid"], device["busy_ns"]) for device in devices] == [("GPU-1", 150)]


def test_windows_of_one_process_in_any_order(tmp_path):
    files = [write(tmp_path / f"{i}.json", job(i * SECOND), rank=0) for i in (1, 3, 2)]
    tape, _ = imported(tmp_path, *files)
    found = report(tape)
    assert [(each["start_ns"], each["end_ns"]) for each in found["processes"]] == [
        (0, 2 * SECOND + 5000)
    ]
    assert [device["busy_ns"] for device in found["devices"]] == [300]
    assert [(gap["count"], gap["total_ns"]) for gap in found["gaps"]] == [(2, 2 * SECOND - 10000)]
    assert "Nothing covers the time that a profiler's schedule" in gputape("report", tape).stdout


def test_nothing_counts_twice(tmp_path):
    one = write(tmp_path / "one.json", job(), rank=3)
    assert "are the same file" in refused(tmp_path, one, tmp_path)
    assert "hold the same trace" in refused(tmp_path, one, shutil.copy(one, tmp_path / "two.json"))
    for other in job(2000), job(SECOND, pid=7):
        said = refused(tmp_path, one, write(tmp_path / "two.json", other, rank=3))
        assert "two.json are both rank 3" in said


def test_traces_that_do_not_belong_together(tmp_path):
    dated = write(tmp_path / "dated.json", job())
    undated = write(tmp_path / "undated.json", [op("a", 5, 5, pid=7)], baseTimeNanoseconds=0)
    assert "cannot be lined up" in refused(tmp_path, dated, undated)
    later = write(tmp_path / "later.json", job(3600 * SECOND, pid=7))
    assert "gputape diff" in imported(tmp_path, dated, later)[1]


def test_sub_folders_are_read_when_a_folder_has_no_traces(tmp_path):
    for window in 2, 10:
        folder = tmp_path / "log" / "profile" / f"iteration_{window}"
        (folder / "old").mkdir(parents=True)
        for rank in range(2):
            last = write(folder / f"rank{rank}.json", job(window * SECOND), rank=rank)
        shutil.copy(last, folder / "old")
        shutil.copy(last, folder / "perfetto_trace.json.gz")
    assert "4 files: 2 processes, 4 steps" in imported(tmp_path, tmp_path / "log")[1]


def collective(name, correlation, start, duration=100, **more):
    args = {"Collective name": name, "In msg nelems": 10, "Out msg nelems": 40, "dtype": "Half"}
    args |= {"Process Group Name": "0", "Process Group Description": "default_pg"}
    args |= {"Group size": 4, "Process Group Ranks": "[0, 1, 2, 3]"}
    return launched("ncclDevKernel", correlation, start, duration, **args | more)


def test_nccl_kernels_are_collectives_too(tmp_path):
    pair = {"Process Group Ranks": "[2, 6]", "Group size": 2, "Process Group Description": "pipe"}
    events = [
        *collective("allreduce", 1, 1000),
        step(7, 2000, 9000),
        *collective("_reduce_scatter_base", 3, 4000, dtype="Unheard"),
        *collective("_allgather_base", 2, 3000),
        *collective("send", 4, 5000, **pair, **{"Dst Rank": 6}),
        *collective("all_to_allv", 5, 6000, Seq=912),
    ]
    tape, said = imported(tmp_path, write(tmp_path / "a.json", events, rank=2, world_size=8))
    columns = ("name", "value", "bytes", "datatype", "peer", "duration_ns")
    assert events_of(tape, "collective", *columns) == [
        ("all_reduce", None, 80, "float16", None, 100),
        ("all_gather", 0, 80, "float16", None, 100),
        ("reduce_scatter", 1, None, "Unheard", None, 100),
        ("send", 0, 80, "float16", 1, 100),
        ("all_to_all", 912, 80, "float16", None, 100),
    ]
    assert "5 kernels, 5 collectives" in said
    assert "counted from its first step" in said


@pytest.mark.parametrize(
    ("ranks", "peer", "place"),
    [
        ("[0, 2, 4, ..., 126]", 100, 50),
        ("[0, 2, 4, ..., 126]", 101, None),
        ("[0, 2, 4, ..., 300]", 100, None),
        ("[0, 2, 4, ..., 300]", 300, 63),
        ("[]", 3, None),
    ],
)
def test_a_rank_in_a_list_that_pytorch_cut_short(tmp_path, ranks, peer, place):
    group = {"Process Group Ranks": ranks, "Group size": 64, "Src Rank": peer}
    file = write(tmp_path / "a.json", collective("recv", 1, 1000, **group), rank=0, world_size=512)
    assert events_of(imported(tmp_path, file)[0], "collective", "peer") == [(place,)]


def ranks_with_a_late_one(folder, first_steps=(1, 1, 1, 1)):
    """Rank 2 comes 4 ms late to each all-reduce, and the clock of rank 1 is 30 ms ahead."""
    millisecond, files = 10**6, []
    for rank, first_step in enumerate(first_steps):
        events = []
        for i in range(40):
            at = SECOND + (10 * i + 30 * (rank == 1)) * millisecond
            arrival = (5 if rank == 2 else 1) * millisecond
            events += [
                step(first_step + i, at, 9 * millisecond),
                *launched("gemm", 2 * i + 1, at + 1000, arrival - 2000),
                *collective("allreduce", 2 * i + 2, at + arrival, 6 * millisecond - arrival),
            ]
        files.append(write(folder / f"{rank}.json", events, rank=rank, world_size=4))
    return files


def late_ranks(found):
    return [each["evidence"]["rank"] for each in found["findings"] if each["kind"] == "late_rank"]


def test_collectives_align_the_clocks_and_name_the_late_rank(tmp_path):
    found = report(imported(tmp_path, *ranks_with_a_late_one(tmp_path))[0])
    assert sorted(clock["ahead_ns"] for clock in found["clocks"]) == [0, 0, 0, 30_000_000]
    assert late_ranks(found) == [2]


def test_ranks_of_unknown_hosts_are_not_said_to_share_one(tmp_path):
    tape = imported(tmp_path, *ranks_with_a_late_one(tmp_path))[0]
    assert [row["one_host"] for row in report(tape)["collectives"]] == [False]
    assert "A job: 4 ranks." in gputape("report", tape).stdout


def test_collectives_of_different_steps_are_not_matched(tmp_path):
    found = report(imported(tmp_path, *ranks_with_a_late_one(tmp_path, (1, 2, 3, 4)))[0])
    assert "collectives" not in [clock["aligned_by"] for clock in found["clocks"]]
    assert late_ranks(found) == []
