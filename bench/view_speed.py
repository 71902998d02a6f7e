"""How fast the viewer is in a real browser: view_speed.py [TAPE...].

Without a tape it makes two of 100 million events: one process, and 1,024 ranks. It needs a build
with tests and benchmarks, and `scripts/setup test`. Run it with .venv/bin/python.
Times are wall time. A zoom lasts from the change of view until the picture has all its detail.
"""

import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Page, sync_playwright
from timing import GPUTAPE, make_tape

ZOOMS = 60

WAIT = """(states) => new Promise((done) => {
    const timeline = document.getElementById("timeline");
    const look = () => states.includes(timeline.dataset.state) && done();
    new MutationObserver(look).observe(timeline, { attributes: true });
    look();
})"""

ZOOM = """([from, to]) => new Promise((done) => {
    const timeline = document.getElementById("timeline");
    const began = performance.now();
    const observer = new MutationObserver(() => {
        if (timeline.dataset.state !== "ready") return;
        observer.disconnect();
        done(performance.now() - began);
    });
    observer.observe(timeline, { attributes: true });
    history.replaceState(null, "", location.pathname);
    location.hash = `${from}-${to}`;
})"""


def zoom_times(page: Page, length: int) -> list[float]:
    """Each goes to a new place, at widths from the whole tape down to 100 us."""
    chance = random.Random(1)
    times = []
    for i in range(ZOOMS):
        width = int(length * (100_000 / length) ** ((i + 1) / ZOOMS))
        start = chance.randrange(length - width)
        times.append(page.evaluate(ZOOM, [start, start + width]))
    return times


def measure(page: Page, tape: Path) -> None:
    began = time.monotonic()
    command = [str(GPUTAPE), "view", str(tape)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            assert server.stdout
            address = server.stdout.readline().decode().strip()
            page.goto(address)
            page.evaluate(WAIT, ["partial", "ready"])
            first = time.monotonic() - began
            page.evaluate(WAIT, ["ready"])
            whole = time.monotonic() - began
            page.get_by_text("Looking for findings").wait_for(state="detached", timeout=600_000)
            found = time.monotonic() - began
            summary = page.request.get(address + "summary").json()
            zooms = zoom_times(page, summary["report"]["duration_ns"])
            peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())
            assert peak
        finally:
            server.terminate()
    print(
        f"{tape.name}: first picture {first:.2f} s, whole timeline {whole:.2f} s, "
        f"findings {found:.2f} s; a zoom {statistics.median(zooms):.0f} ms (median), "
        f"{max(zooms):.0f} ms at most; server {int(peak[1]) / 1024:.0f} MiB at most"
    )


def make_tapes(folder: Path) -> list[Path]:
    return [make_tape(shape, 10**8, folder / f"{shape}.tape") for shape in ("training", "hosts")]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        tapes = [Path(name) for name in sys.argv[1:]] or make_tapes(Path(folder))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for tape in tapes:
            page = browser.new_page(viewport={"width": 1600, "height": 900})
            measure(page, tape)
            page.close()


if __name__ == "__main__":
    main()
