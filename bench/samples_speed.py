"""What PC samples cost after CUPTI: samples_speed.py [PLACES...]

The stand-in CUPTI of the tests gives new random counts for so many pairs of an instruction and a
reason, ten times over. Each time stands for a second of a job. It needs -DGPUTAPE_TESTS=ON.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import BUILD, GPUTAPE, run

STANDIN = BUILD / "tests/standin_cuda"
REASONS = ("wait", "selected", "long_scoreboard", "not_selected")
ROUNDS, PLACES_A_KERNEL = 10, 1000


def write_samples(path: Path, places: int) -> int:
    draw, total = random.Random(0), 0
    with path.open("w") as out:
        for second in range(ROUNDS):
            for place in range(places):
                kernel, rest = divmod(place, PLACES_A_KERNEL)
                count = 1 + int(draw.expovariate(1 / 40))
                total += count
                print(f"r{second} k{kernel} {rest // 4 * 16} {REASONS[rest % 4]} {count}", file=out)
    return total


def measure(folder: Path, places: int) -> None:
    tape, samples = folder / f"{places}.tape", folder / "samples"
    total = write_samples(samples, places)
    rounds = (f"region r; kernel r{i} 1; region_end; sleep 300000" for i in range(ROUNDS))
    job = [str(STANDIN / "standin_job"), ";".join(["init", *rounds])]
    standin = {"LD_LIBRARY_PATH": str(STANDIN), "STANDIN_SAMPLES": str(samples)}
    record = [str(GPUTAPE), "run", "-o", str(tape), "--pc-when=regions", "--sample=off", "--", *job]
    subprocess.run(record, env=os.environ | standin, capture_output=True, check=True)
    reading = run(GPUTAPE, "report", tape, "--json")
    report = json.loads(reading.output)
    counts = places * ROUNDS
    size = sum(path.stat().st_size for path in tape.glob("*.segment"))
    print(
        f"{places:>7} places: {report['pc_samples']['total'] / total:.0%} of the samples kept,",
        f"{size / counts:.1f} bytes and {report['cost']['job']['ns'] / counts:.0f} ns of the job",
        f"a count, report in {reading.cpu:.2f} s of CPU",
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for wanted in sys.argv[1:] or ["20000", "200000"]:
            measure(Path(scratch), int(wanted))
