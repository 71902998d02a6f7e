"""The Spark job, on a cluster with an executor process of its own, on loopback."""

import importlib.util
import json
import re
import sys

import pytest
from exports.tapes import write_estimates
from pyspark.sql import SparkSession, functions
from sql_support import FIXTURES, ODD_NAMES, export, make_every_kind, make_ranks
from support import ROOT, gputape

# As under spark-submit, the file is used without its package.
SPEC = importlib.util.spec_from_file_location("job", ROOT / "python/gputape/spark.py")
job = importlib.util.module_from_spec(SPEC)
SPEC.loader.exec_module(job)

EVIDENCE = ("rank", "host", "late", "collectives", "longest_wait_ns")
SETTINGS = {
    "spark.master": "local-cluster[1,1,1024]",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.shuffle.partitions": "2",
    "spark.sql.files.openCostInBytes": "0",
    "spark.sql.sources.parallelPartitionDiscovery.threshold": "1000",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.locality.wait": "0",
    "spark.python.sql.dataFrameDebugging.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    "spark.network.timeout": "900s",
    "spark.worker.timeout": "900",
    "spark.sql.broadcastTimeout": "900",
    "spark.executor.heartbeatInterval": "300s",
    "spark.python.authenticate.socketTimeout": "900s",
    "spark.master.rest.enabled": "false",  # the only server with a fixed port
    "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
}


@pytest.fixture(scope="module", autouse=True)
def spark(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spark")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("SPARK_LOCAL_HOSTNAME", "127.0.0.1")
        patch.setenv("SPARK_LOCAL_DIRS", str(folder))
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.chdir(folder)
        session = SparkSession.builder.config(map=SETTINGS).getOrCreate()
    yield session
    session.stop()


def exported(tmp_path, *tapes):
    folders = [tmp_path / f"export {number}" for number in range(len(tapes))]
    for tape, folder in zip(tapes, folders, strict=True):
        export(tape, folder)
    return list(map(str, folders))


def reported(*tapes):
    return json.loads(gputape("report", *tapes, "--json").stdout)


def totals(*results):
    sums = {}
    for row in (row for result in results for row in result["kernels"]):
        count, total = sums.get(row["name"], (0, 0))
        sums[row["name"]] = (count + row["count"], total + row["total_ns"])
    return sums


def verdicts(*reports):
    findings = [
        row for report in reports for row in report["findings"] if row["kind"] == "late_rank"
    ]
    return [(row["cost_ns"], *(row["evidence"][key] for key in EVIDENCE)) for row in findings]


def test_a_fleet_of_jobs_agrees_with_their_reports(tmp_path, capsys):
    """A late job that each host exported by itself, a healthy one, and a slow network."""
    late = {"ranks": 6, "per_host": 3, "late_rank": 4, "late_on_gpu": 1, "groups": 1}
    hosts = [make_ranks(tmp_path / f"{n}", only_host=n, skew_ns=10**11, **late) for n in (0, 1)]
    others = [
        make_ranks(tmp_path / "healthy", job=2),
        make_ranks(tmp_path / "slow network", job=3, slow_every=5),
        *FIXTURES,
    ]
    job.main([*exported(tmp_path, *hosts, *others), "--json"])
    fleet = json.loads(capsys.readouterr().out)
    reports = [reported(*hosts), *map(reported, others)]
    assert totals(fleet) == totals(*reports)
    keys = ("waited_ns", *EVIDENCE)
    assert [tuple(row[key] for key in keys) for row in fleet["stragglers"]] == verdicts(*reports)
    assert [(row["host"], row["rank"]) for row in fleet["stragglers"]] == [("node1", 4)]
    assert not fleet["caveats"]
    text = job.as_text(fleet, 3)
    assert "rank 4 on node1 came last to 49 of 49 collectives" in text
    assert re.findall(r"(\S+)\n +[\d,.]+ +(rank .*)", job.as_text(fleet, 100)) == [
        ("gemm_0", "rank 4 on node1")
    ]
    assert f"and {len(fleet['kernels']) - 3} more" in text


# Each job meets all of the rule's limits but one with ease: a delay just under it, and one above.
LIMITS = {
    "a wait": ({"transfer_ns": 50_000, "kernels": 1, "steps": 200}, 7_000, 13_000),
    "of the transfer": ({}, 36_000, 44_000),
    "all waits": ({"steps": 10}, 100_000, 125_000),
    "of the span": ({"transfer_ns": 100_000, "kernels": 100}, 39_000, 52_000),
}


def test_the_limits_of_lateness_are_those_of_the_report(tmp_path, spark):
    plans = [plan | {"late_ns": ns} for plan, *delays in LIMITS.values() for ns in delays]
    tapes = [
        make_ranks(tmp_path / str(number), job=number + 1, late_rank=1, **plan)
        for number, plan in enumerate(plans)
    ]
    expected = {
        n: found[0][0] for n, tape in enumerate(tapes) if (found := verdicts(reported(tape)))
    }
    assert list(expected) == [1, 3, 5, 7]
    number = functions.regexp_extract(functions.input_file_name(), r"export\D+20(\d+)/", 1)
    collectives = job.read_table(spark, exported(tmp_path, *tapes), "collectives")
    collectives = collectives.withColumn("host", number).localCheckpoint()
    found = job.stragglers(job.matched_collectives(collectives), job.memberships(collectives))
    assert {int(row["host"]): row["waited_ns"] for row in found} == expected


def test_a_rank_that_only_passes_on_a_delay_is_no_straggler(spark):
    """Rank 0 keeps rank 1 waiting in one group, and so rank 1 is late for rank 2 in another."""
    calls = [("a", 0, 4, 1), ("a", 1, 0, 5), ("b", 1, 5, 1), ("b", 2, 1, 5)]
    rows = ", ".join(f"('{g}', {rank}L, {start}L, {took}L)" for g, rank, start, took in calls)
    collectives = spark.sql(f"""
        SELECT communicator, rank, 'h' AS host, rank AS pid, id AS value, 'all_reduce' AS name,
               true AS timed, 2 AS group_size, (id * 10 + start) * 1000000 AS start_ns,
               took * 1000000 AS duration_ns
        FROM VALUES {rows} AS calls(communicator, rank, start, took), range(10)""")
    found = job.stragglers(job.matched_collectives(collectives), job.memberships(collectives))
    assert [(row["rank"], row["waited_ns"]) for row in found] == [(0, 9 * 4_000_000)]


def test_odd_names_and_what_is_missing(tape, tmp_path, spark):
    folders = exported(tmp_path, make_every_kind(tape, *ODD_NAMES), tape)
    hosts = spark.read.parquet(f"{folders[0]}/kernels").orderBy("pid").select("host", "rank")
    assert list(map(tuple, hosts.collect())) == list(
        zip(ODD_NAMES.values(), [None, *range(1, len(ODD_NAMES))], strict=True)
    )
    metrics = spark.read.parquet(f"{folders[0]}/metrics").collect()
    assert {(row.value, row.unit, row.pid) for row in metrics} == {(350.5, "watts", None)}
    fleet = job.analyse(spark, folders)
    assert {row["name"] for row in fleet["kernels"]} == set(ODD_NAMES.values())
    text = job.as_text(fleet, 100)
    assert all(line.isprintable() for line in text.split("\n"))
    assert f"{2 * 12 * len(ODD_NAMES)} events were dropped" in text
    assert "times GPU work was not traced" in text
    assert "is a tape in two exports?" in text


def test_estimated_kernels_are_marked(tape, tmp_path, spark):
    fleet = job.analyse(spark, exported(tmp_path, write_estimates(tape)))
    (gemm,) = fleet["kernels"]
    keys = ("count", "traced_count", "total_ns", "max_ns")
    assert [gemm[key] for key in keys] == [2, 1, 3_000_000, 1_000_000]
    assert "~3.0" in job.as_text(fleet, 1)


def test_without_collectives_stragglers_are_unknown(tmp_path, spark):
    fleet = job.analyse(spark, exported(tmp_path, FIXTURES[0]))
    assert fleet["stragglers"] is None
    assert "Unknown: no collective" in job.as_text(fleet, 1)


def test_bad_input(tmp_path, capsys):
    with pytest.raises(SystemExit, match="not what export --format parquet writes"):
        job.main([str(tmp_path)])
    with pytest.raises(SystemExit):
        job.main(["a", "a/"])
    assert "would count twice" in capsys.readouterr().err
