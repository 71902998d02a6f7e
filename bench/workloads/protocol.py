"""A worker's side of the conversation with bench/run. storm.cu speaks the first three lines.

prepare MILLISECONDS   set up, warm up, and go on for that long     ->  reply=PID
WORKLOAD COUNT         wake up, run COUNT units and wait for them   ->  reply=NANOSECONDS
(end of input)         leave                                        ->  reply=MONOTONIC_NANOSECONDS
again COUNT            the same for a worker that has not slept     ->  reply=NANOSECONDS
slow_down PERCENT      one kernel takes that much longer from now   ->  reply=0
"""

import os
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

WAKE_UP_NS = 2_000_000
FEW_STEPS = 5
# For the tests: half as many again as gputape's opening window lasts for.
WARM_LAUNCHES = 24_000
WARM_GRAPH_NODES = 60_000


@dataclass(frozen=True)
class Loop:
    step: Callable[[], object]  # queues one
    wait: Callable[[], object]
    result: Callable[[], bytes]
    warm_steps: int
    warm_step: Callable[[], object] | None = None  # where `step` would crawl on a shared GPU
    slow_down: Callable[[int], None] | None = None

    def warm_up(self) -> None:
        for step in range(1, self.warm_steps + 1):
            (self.warm_step or self.step)()
            if step % 10 == 0:  # or a deep queue leaves no moment for a window to open or close
                self.wait()
        self.run(1)

    def run(self, count: int) -> None:
        for _ in range(count):
            self.step()
        self.wait()


class Job:
    def __init__(self, build: Callable[[], Loop]) -> None:
        self.build = build

    def prepare(self, warm_seconds: float) -> None:
        self.loop = self.build()
        replace(self.loop, warm_steps=min(self.loop.warm_steps, FEW_STEPS)).warm_up()
        warm = time.monotonic() + warm_seconds
        while time.monotonic() < warm:
            (self.loop.warm_step or self.loop.step)()
            self.loop.wait()

    def before_slice(self, count: int) -> None:
        pass

    def finish(self) -> None:
        pass


def reply(value: int) -> None:
    print(f"reply={value}", flush=True)


def time_slice(job: Job, count: int, wake_up_ns: int) -> int:
    job.before_slice(count)
    # Spinning brings a sleeping core up to speed. Untimed steps could hide a tool's cost.
    awake = time.monotonic_ns() + wake_up_ns
    while (start := time.monotonic_ns()) < awake:
        pass
    job.loop.run(count)
    return time.monotonic_ns() - start


def serve(job: Job, lines: Iterable[str] = sys.stdin) -> None:
    for line in lines:
        command, number = line.split()
        if command == "prepare":
            job.prepare(int(number) / 1000)
            reply(os.getpid())
        elif command == "slow_down":
            assert job.loop.slow_down
            job.loop.slow_down(int(number))
            reply(0)
        else:
            reply(time_slice(job, int(number), 0 if command == "again" else WAKE_UP_NS))
    job.finish()
    reply(time.monotonic_ns())
