"""A fleet's kernel totals and stragglers, from what `gputape export --format parquet` wrote.

A Spark job: run it as `python -m gputape.spark EXPORT...`, or give this file to spark-submit. It
imports nothing of gputape's and sends no Python to the executors, so they need nothing installed.
"""

import argparse
import json
import sys
from collections.abc import Sequence
from typing import Any

from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame, SparkSession, Window
from pyspark.sql import functions as f

Record = dict[str, Any]

PROCESS = ["host", "pid", "rank"]
POINT_TO_POINT = ["send", "recv"]
# No rank can finish these before every rank has begun them.
WAITS_FOR_ALL = ["all_reduce", "all_gather", "reduce_scatter", "barrier"]

# The limits of the report's finding, in src/analysis/ranks. An export cannot hold its verdict:
# a collective's ranks may lie in several exports. tests/test_spark.py keeps the two in step.
LEAST_WAIT_NS = 10_000
LEAST_TOTAL_WAIT_NS = 1_000_000
LEAST_SHARE_OF_SPAN = 0.02


def read_table(spark: SparkSession, exports: Sequence[str], table: str) -> DataFrame:
    folders = [f"{export}/{table}" for export in exports]
    # Exports of different releases may differ in their columns.
    return spark.read.options(recursiveFileLookup=True, mergeSchema=True).parquet(*folders)


def quotient(dividend: Column, divisor: Column) -> Column:
    """Rounded down; null where the divisor is 0."""
    return f.call_function("div", dividend, f.nullif(divisor, f.lit(0)))


def kernel_totals(kernels: DataFrame) -> DataFrame:
    """A row for each kernel, with the process in which its mean time is longest."""
    estimated = f.col("estimated") if "estimated" in kernels.columns else f.lit(False)
    traced_ns = f.when(~f.coalesce(estimated, f.lit(False)), f.col("duration_ns"))
    by_process = kernels.groupBy("full_name", *PROCESS).agg(
        f.min("name").alias("short_name"),
        f.count("*").alias("count"),
        f.sum("duration_ns").alias("total_ns"),
        f.count(traced_ns).alias("traced_count"),
        f.min(traced_ns).alias("min_ns"),
        f.max(traced_ns).alias("max_ns"),
    )
    mean = quotient(f.col("total_ns"), f.col("count")).alias("mean_ns")
    totals = by_process.groupBy(f.col("full_name").alias("name")).agg(
        f.min("short_name").alias("short_name"),
        f.sum("count").alias("count"),
        f.sum("total_ns").alias("total_ns"),
        f.sum("traced_count").alias("traced_count"),
        f.min("min_ns").alias("min_ns"),
        f.max("max_ns").alias("max_ns"),
        f.count("*").alias("processes"),
        f.max(f.struct(mean, *PROCESS)).alias("slowest"),
    )
    return totals.withColumn("mean_ns", mean).orderBy(f.desc("total_ns"), "name")


def matched_collectives(collectives: DataFrame) -> DataFrame:
    """A row for each timed collective, with the mean time that the others waited for the last rank.

    Its kernels end together, so the shortest is that of the rank that came last. That needs no
    common clock, and so works across exports.
    """
    one_kernel = Window.partitionBy(*PROCESS, "start_ns", "duration_ns").orderBy(
        f.col("name").isin(POINT_TO_POINT), "value", "communicator"
    )
    calls = (
        collectives.where("timed")
        .withColumn("rides", f.row_number().over(one_kernel) > 1)
        .where(~f.col("name").isin(POINT_TO_POINT) & f.col("communicator").isNotNull())
    )
    matched = calls.groupBy("communicator", "value").agg(
        f.count("*").alias("calls"),
        f.max("group_size").alias("group_size"),
        f.bool_and(f.col("name").isin(WAITS_FOR_ALL) & ~f.col("rides")).alias("usable"),
        f.sum("duration_ns").alias("total_ns"),
        f.min(f.struct("duration_ns", f.struct(*PROCESS).alias("process"))).alias("last"),
        f.min("start_ns").alias("first_ns"),
        f.max(f.col("start_ns") + f.col("duration_ns")).alias("last_ns"),
    )
    shortest = f.col("last.duration_ns")
    waited = quotient(f.col("total_ns") - shortest, f.col("calls") - 1) - shortest
    # The first one also waits for ranks to start, and for their connections.
    compared = f.col("usable") & (f.col("calls") > 1) & (f.col("value") > 0)
    long_enough = waited >= f.greatest(f.lit(LEAST_WAIT_NS), quotient(shortest, f.lit(10)))
    return matched.withColumns(
        {"compared": compared, "waited_ns": f.when(compared & long_enough, waited)}
    )


def memberships(collectives: DataFrame) -> DataFrame:
    together = collectives.where(~f.col("name").isin(POINT_TO_POINT))
    return together.select("communicator", f.struct(*PROCESS).alias("process")).distinct()


def late_ranks(matched: DataFrame, members: DataFrame) -> DataFrame:
    """Some rank is always last. These cause far more than their share of the waiting."""
    groups = matched.groupBy("communicator").agg(
        f.count_if("compared").alias("collectives"),
        f.sum("waited_ns").alias("all_waited_ns"),
        (f.max("last_ns") - f.min("first_ns")).alias("span_ns"),
    )
    sizes = members.groupBy("communicator").agg(f.count("*").alias("members"))
    late = (
        matched.where(f.col("waited_ns").isNotNull())
        .groupBy("communicator", "last.process")
        .agg(
            f.count("*").alias("late"),
            f.sum("waited_ns").alias("waited_ns"),
            f.max("waited_ns").alias("longest_wait_ns"),
        )
    )
    share = f.least(f.lit(0.75), 3 / f.col("members"))
    least = f.greatest(
        f.lit(LEAST_TOTAL_WAIT_NS),
        LEAST_SHARE_OF_SPAN * f.col("span_ns"),
        share * f.col("all_waited_ns"),
    )
    known = late.join(groups, "communicator").join(sizes, "communicator")
    return known.where(f.col("waited_ns") >= least).drop("all_waited_ns", "span_ns")


def stragglers(matched: DataFrame, members: DataFrame) -> list[Record]:
    """The late ranks, without those that only pass on a delay from another communicator."""
    late = late_ranks(matched, members).cache()
    delays = members.join(
        late.select("communicator", f.col("process").alias("culprit"), "waited_ns"), "communicator"
    ).toDF("delayed_in", "delayed", "culprit", "delay_ns")
    passes_on = (
        (f.col("delayed") == f.col("process"))
        & (f.col("culprit") != f.col("process"))
        & (f.col("delayed_in") != f.col("communicator"))
        & (f.col("delay_ns") >= quotient(f.col("waited_ns"), f.lit(2)))
    )
    rows = records(late.join(delays, passes_on, "left_anti")) or records(late)
    late.unpersist()
    worst: dict[str, Record] = {}
    for row in sorted(rows, key=lambda row: (-row["waited_ns"], str(row))):
        process = row.pop("process")
        worst.setdefault(str(process), process | row)
    return list(worst.values())


def records(frame: DataFrame) -> list[Record]:
    return [row.asDict(recursive=True) for row in frame.collect()]


def caveats(recordings: DataFrame, gaps: DataFrame, matched: DataFrame) -> list[str]:
    (counts,) = records(
        recordings.agg(
            f.sum("dropped_events").alias("events were dropped while recording"),
            f.sum("damaged_files").alias("files of the tapes were damaged"),
            f.count("detail_from_ns").alias("exports lack the events that the size cap removed"),
        )
    )
    counts["times GPU work was not traced"] = gaps.where(f.col("name") != "recorder").count()
    doubled = matched.where(f.col("value").isNotNull() & (f.col("calls") > f.col("group_size")))
    counts["collectives have too many ranks: is a tape in two exports?"] = doubled.count()
    return [f"{count:,} {what}" for what, count in counts.items() if count]


def analyse(spark: SparkSession, exports: Sequence[str]) -> Record:
    """What --json prints. `stragglers` is None where no collective could be compared."""
    collectives = read_table(spark, exports, "collectives")
    matched = matched_collectives(collectives).cache()
    can_compare = not matched.where("compared").isEmpty()
    kernels = records(kernel_totals(read_table(spark, exports, "kernels")))
    fleet: Record = {
        "kernels": kernels,
        "stragglers": stragglers(matched, memberships(collectives)) if can_compare else None,
        "caveats": caveats(
            read_table(spark, exports, "recording"), read_table(spark, exports, "gaps"), matched
        ),
    }
    if estimated := sum(row["count"] - row["traced_count"] for row in kernels):
        fleet["caveats"].append(f"{estimated:,} kernels have estimated times (~)")
    matched.unpersist()
    return fleet


def printable(text: str | None) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text or "unknown")


def process_text(process: Record) -> str:
    who = f"pid {process['pid']}" if process["rank"] is None else f"rank {process['rank']}"
    return f"{who} on {printable(process['host'])}"


def straggler_lines(found: list[Record] | None) -> list[str]:
    if found is None:
        return ["Unknown: no collective was timed on two ranks."]
    return [
        f"{process_text(row)} came last to {row['late']:,} of {row['collectives']:,} collectives; "
        f"each other rank waited {row['waited_ns'] / 1e6:,.1f} ms in all"
        for row in found
    ] or ["None."]


def kernel_lines(kernels: list[Record], top: int) -> list[str]:
    lines = [f"{'total ms':>14}{'count':>15}{'mean us':>12}  name, and where it is slowest"]
    for row in kernels[:top]:
        slowest = row["slowest"]
        mark = "~" if row["traced_count"] < row["count"] else ""
        total, mean = f"{mark}{row['total_ns'] / 1e6:,.1f}", f"{mark}{row['mean_ns'] / 1e3:,.1f}"
        lines.append(f"{total:>14}{row['count']:15,}{mean:>12}  {printable(row['short_name'])}")
        only_waits = (row["short_name"] or "").startswith("nccl")  # for the rank that is slow
        if slowest["mean_ns"] > 1.05 * row["mean_ns"] and not only_waits:
            mean = f"{mark}{slowest['mean_ns'] / 1e3:,.1f}"
            lines.append(f"{'':29}{mean:>12}    {process_text(slowest)}")
    if len(kernels) > top:
        lines.append(f"and {len(kernels) - top:,} more (--top N shows them)")
    return lines if kernels else ["None."]


def as_text(fleet: Record, top: int) -> str:
    sections = {
        "Stragglers": straggler_lines(fleet["stragglers"]),
        "Kernels": kernel_lines(fleet["kernels"], top),
        "Caveats": fleet["caveats"],
    }
    return "\n\n".join("\n  ".join([title, *lines]) for title, lines in sections.items() if lines)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m gputape.spark", description=__doc__)
    parser.add_argument("exports", nargs="+", metavar="EXPORT", help="a folder that Spark can read")
    parser.add_argument("--json", action="store_true", help="write JSON, with every kernel")
    parser.add_argument("--top", type=int, default=20, metavar="N", help="kernels in the text")
    asked = parser.parse_args(arguments)
    exports = [export.rstrip("/") for export in asked.exports]
    if len(set(exports)) < len(exports):
        parser.error("an export is named twice: it would count twice")
    if asked.top < 1:
        parser.error("--top must be positive")
    try:
        fleet = analyse(SparkSession.builder.appName("gputape").getOrCreate(), exports)
    except AnalysisException as error:
        sys.exit(f"gputape: this is not what export --format parquet writes: {error.getMessage()}")
    print(json.dumps(fleet) if asked.json else as_text(fleet, asked.top))


if __name__ == "__main__":
    main()
