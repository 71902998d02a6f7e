"""The time and peak memory of every command, on small tapes, usual ones and ten times those.

  answers.py                                  everything: about an hour
  answers.py --sizes x10 --commands report,summary --shapes training,ranks --runs 3
  answers.py --tapes kept/                    makes each tape once, for later runs too

A cell is seconds of wall time, seconds of CPU time and MB, of the run with the least wall time.
Exports of one file go to /dev/null, but timelines sort in a real file, in TMPDIR. `import` reads
the Chrome export of the tape's first tenth. For DuckDB, run it with .venv/bin/python.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from timing import GPUTAPE, Cost, make_tape, run

# The events of a usual tape.
SHAPES = {
    "training": 10**7,  # one stream, 400 launches and 24 scopes a step
    "streams": 10**7,  # four streams that overlap
    "queued": 10**7,  # the same, with queues of different lengths
    "waits": 10**7,  # a copy and a wait every eight events
    "h100-eager": 10**7,
    "h100-graph": 10**7,
    "ranks": 10**7,  # 102 of them, with a track each; they hang
    "hosts": 10**7,  # the same, eight to a track; they end well
    "kernels": 10**7,  # 5,000 long names, each in 16 grids
    "threads": 10**7,  # 500, each with a stream, on 8 GPUs
    "deep": 10**7,  # 10,000 scopes, nested 200 deep
    "readings": 10**6,  # 12 minutes of 8 GPUs and 64 cores, and hardly any work
    "names": 10**5,  # each scope has its own
    "samples": 2 * 10**5,  # of 20,000 pairs of instruction and reason
}
SIZES = {"small": 0.002, "usual": 1, "x10": 10}
COMMANDS = {
    "report": "report TAPE",
    "summary": "report TAPE --summary",
    "json": "report TAPE --json -o /dev/null",
    "kernel": "report TAPE --kernel KERNEL",
    "window": "report TAPE --from MIDDLE --to A_TENTH_LATER",
    "diff": "diff TAPE TAPE",
    "view": "view TAPE -o /dev/null",
    "perfetto": "export TAPE -f perfetto -o /dev/null",
    "chrome": "export TAPE -f chrome -o /dev/null",
    "chrome.gz": "export TAPE -f chrome -o NULL_GZ",
    "pprof": "export TAPE -f pprof -o /dev/null",
    "ndjson": "export TAPE -f ndjson -o /dev/null",
    "csv": "export TAPE -f csv -o /dev/null",
    "uprofile": "export TAPE -f uprofile -o /dev/null",
    "parquet": "export TAPE -f parquet -o NEW",
    "query": "query TAPE SQL",
    "import": "import TRACE -o NEW",
    "top": "top TAPE --once",
    "snapshot": "snapshot TAPE -o NEW",
}
WITHOUT_A_TAPE = {"doctor": "doctor", "run": "run -o NEW -- true"}
SQL = "SELECT name, count(*), sum(duration_ns) FROM kernels GROUP BY name"


def words_for(tape: Path, scratch: Path, needs_trace: bool) -> dict[str, str | None]:
    """What the capitals in COMMANDS stand for. None: the tape has no such thing."""
    totals = json.loads(run(GPUTAPE, "report", tape, "--summary", "--json").output)
    kernels = (totals["pc_samples"] or totals)["kernels"]
    length = max([device["span_ns"] or 0 for device in totals["devices"]] or [0])  # without a hang
    length = length or totals["duration_ns"]
    null, trace = scratch / "null.gz", scratch / "trace.json.gz"
    if not null.is_symlink():
        null.symlink_to(os.devnull)
    if needs_trace:
        run(GPUTAPE, "export", tape, "--to", f"{length // 10}ns", "-o", trace)
    return {
        "TAPE": str(tape),
        "KERNEL": kernels[0]["mangled"] if kernels else None,
        "MIDDLE": f"{length // 2}ns",
        "A_TENTH_LATER": f"{length * 6 // 10}ns",
        "NULL_GZ": str(null),
        "TRACE": None if totals["pc_samples"] else str(trace),
        "SQL": SQL,
    }


def cell(command: str, words: dict[str, str | None], scratch: Path, runs: int) -> str:
    new = scratch / "new"
    arguments = [(words | {"NEW": str(new)}).get(word, word) for word in command.split()]
    if None in arguments:
        return "-"
    costs: list[Cost] = []
    for _ in range(runs):
        try:
            costs.append(run(GPUTAPE, *map(str, arguments)))
        except RuntimeError as error:
            return f"FAILED: {error}"
        finally:
            shutil.rmtree(new, ignore_errors=True)
    best = min(costs)
    return f"{best.wall:7.2f} {best.cpu:7.2f} {best.megabytes:5.0f}"


def print_row(title: str, cells: list[str]) -> bool:
    """Gives whether all its commands ran."""
    print(f"{title:12}" + "".join(f" | {text:>21}" for text in cells), flush=True)
    return not any(text.startswith("FAILED") for text in cells)


def measure(shape: str, asked: argparse.Namespace, scratch: Path) -> bool:
    columns = {}
    for size in asked.sizes:
        events, place = round(SHAPES[shape] * SIZES[size]), scratch / shape / size
        place.mkdir(parents=True)
        tape = (asked.tapes or place) / f"{shape}-{size}.tape"
        if not tape.exists():
            make_tape(shape, events, tape)
        columns[f"{events:,} events"] = words_for(tape, place, "import" in asked.commands)
    print()
    good = print_row(shape, list(columns))
    for name in (name for name in asked.commands if name in COMMANDS):
        cells = [cell(COMMANDS[name], words, scratch, asked.runs) for words in columns.values()]
        good &= print_row(f"  {name}", cells)
    shutil.rmtree(scratch / shape)
    return good


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    choices = {"shapes": [*SHAPES], "sizes": [*SIZES], "commands": [*COMMANDS, *WITHOUT_A_TAPE]}
    for option, known in choices.items():
        parser.add_argument(
            f"--{option}", type=lambda text: text.split(","), default=known, help=",".join(known)
        )
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--tapes", type=Path, help="a folder that keeps the tapes")
    asked = parser.parse_args()
    for option, known in choices.items():
        if unknown := set(getattr(asked, option)) - set(known):
            parser.error(f"--{option}: there is no {min(unknown)}")
    if asked.tapes:
        asked.tapes.mkdir(exist_ok=True)
    os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    good = True
    with tempfile.TemporaryDirectory() as scratch:
        for name in (name for name in asked.commands if name in WITHOUT_A_TAPE):
            good &= print_row(name, [cell(WITHOUT_A_TAPE[name], {}, Path(scratch), asked.runs)])
        for shape in asked.shapes if set(asked.commands) & set(COMMANDS) else []:
            good &= measure(shape, asked, Path(scratch))
    return not good


if __name__ == "__main__":
    sys.exit(main())
