"""Tapes with known contents, written through make_export_tape."""

import itertools
import json
import struct
import subprocess

from support import BUILD, ROOT, gputape

BOOT = 1000 * 10**9
EPOCH = 1_700_000_000 * 10**9
US, MS = 1000, 10**6
FIXTURES = ROOT / "tests" / "fixtures" / "tapes"
HOST_TO_DEVICE = 1
METRICS = {
    "gpu_use": 0,
    "gpu_memory": 2,
    "gpu_memory_total": 3,
    "gpu_power": 5,
    "core_use": 10,
    "memory_total": 11,
    "memory_available": 12,
    "memory_free": 13,
    "process_resident": 17,
    "process_shared": 18,
}

ODD_NAMES = [
    b'say "hi", twice',
    b'"rank": 7',
    b"back\\slash",
    b"two\nlines\r",
    b"\x1b[31mred",
    b"bad \xff\xfe bytes",
    "größe 层 🙂".encode(),
    b"</script><script>alert(1)</script>",
    b"=1+1",
    b"+1+1",
    b"-1+1",
    b"@SUM(1)",
    b" =1+1",
    b"\t=1+1",
    b"semi;colon",
    b"T<" + b"x" * 10_000 + b"1>",
    b"T<" + b"x" * 10_000 + b"2>",
]


def valid(name):
    return name.decode(errors="backslashreplace")


def printable(name):
    return "".join(c if c >= " " else f"\\x{ord(c):02x}" for c in valid(name))


def bits(number):
    return struct.unpack("q", struct.pack("d", number))[0]


class Track:
    """Any kind of tape/kinds.h is a method that makes an entry. Times count from the start."""

    def __init__(self, tape, host="box", max_bytes=0, boot=BOOT, wall=EPOCH):
        command = [BUILD / "tests/exports/make_export_tape", tape, host, str(max_bytes)]
        self.writer = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self.entries, self.host, self.boot = {}, host, boot
        self.add(self.clock(host=host), 0, value=wall)

    def entry(self, line):
        if line not in self.entries:
            self.entries[line] = len(self.entries) + 1
            self.writer.stdin.write(line + "\n")
        return self.entries[line]

    def number(self, value):
        if isinstance(value, str):
            value = value.encode()
        return self.entry(f"text {value.hex()}") if isinstance(value, bytes) else int(value)

    def __getattr__(self, kind):
        return lambda **fields: self.entry(
            " ".join([kind, *(f"{key}={self.number(value)}" for key, value in fields.items())])
        )

    def add(self, site, start, end=None, value=0, how="event"):
        end = start if end is None else end
        self.writer.stdin.write(f"{how} {site} {self.boot + start} {self.boot + end} {value}\n")

    def commit(self):
        self.writer.stdin.write("commit\n")
        self.writer.stdin.flush()
        assert self.writer.stdout.readline() == "committed\n"

    def close(self):
        self.writer.communicate()
        assert self.writer.returncode == 0

    def __enter__(self):
        return self

    def __exit__(self, failure, *rest):
        if self.writer.returncode is None:
            if not failure:
                self.commit()
            self.close()


class Job:
    """A process with one thread and one stream."""

    def __init__(self, track, pid=40, rank=-1):
        self.track = track
        self.process = track.process(host=track.host, pid=pid, rank=rank, command="train.py")
        self.device = track.device(uuid=f"GPU-{track.host}", model="H100")
        self.thread = track.thread(process=self.process, tid=pid, name="main")
        self.stream = track.stream(process=self.process, device=self.device, id=7)

    def path(self, *names):
        path = 0
        for name in names:
            path = self.track.path(parent=path, name=name)
        return path

    def scope(self, names, start, end, value=0, how="event", **fields):
        site = self.track.scope(thread=self.thread, path=self.path(*names), **fields)
        self.track.add(site, start, end, value, how)

    def place(self, names):
        return {"thread": self.thread, "stream": self.stream, "path": self.path(*names)}

    def work(self, kind, names, launch, start, end, **fields):
        site = getattr(self.track, kind)(**self.place(names) | fields)
        self.track.add(site, start, end, 0 if launch is None else self.track.boot + launch)

    def kernel(self, name, names, launch, start, end, **fields):
        self.work("kernel", names, launch, start, end, name=name, **fields)

    def reading(self, name, time, value, **fields):
        site = self.track.metric(host=self.track.host, metric=METRICS[name], **fields)
        self.track.add(site, time, value=value)


def write_training(tape):
    """One step of 10 ms with something of most kinds, then a scope that never ends."""
    with Track(tape) as track:
        job = Job(track, rank=3)
        owner = {"process": job.process}
        track.add(track.label(target=1, id=7, name="compute", **owner), 0)
        shape = {
            "grid_x": 4,
            "grid_y": 2,
            "grid_z": 1,
            "block_x": 128,
            "block_y": 1,
            "block_z": 1,
            "registers": 32,
        }
        size = {"direction": HOST_TO_DEVICE, "pageable": 1, "bytes": 4_000_000}
        job.work("copy", ["step"], 1 * MS, 1 * MS, 2 * MS, **size)
        job.kernel("_Z4gemmIfEvPT_", ["step", "forward"], 2100 * US, 3 * MS, 5 * MS + 1, **shape)
        job.scope(["step", "forward"], 2 * MS, 4 * MS)
        for node in range(2):
            start = (6 + node) * MS
            job.kernel("node", ["step"], 4500 * US, start, start + 500 * US, in_graph=1)
        job.work("memset", [], None, 8 * MS, 8 * MS + 250, bytes=64, thread=0)
        track.add(track.sync(call="cuStreamSynchronize", **job.place(["step"])), 5 * MS, 8 * MS)
        style = track.style(color=0xFF123456, payload=2)
        track.add(
            track.mark(thread=job.thread, path=job.path("saved"), style=style), 9 * MS, value=-1
        )
        job.scope(["step"], 0, 10 * MS)
        track.add(track.step(thread=job.thread), 10 * MS, value=17)
        job.scope(["request"], 1 * MS, 6 * MS, overlapping=1)
        job.scope(["request"], 3 * MS, 11 * MS, overlapping=1)
        for time, loss in [(1 * MS, 0.1 + 0.2), (2 * MS, float("nan")), (3 * MS, -2.5)]:
            track.add(track.counter(name="loss", **owner), time, value=bits(loss))
        job.reading("gpu_use", 4 * MS, 995, device=job.device)
        job.reading("gpu_power", 4 * MS, 123_456, device=job.device)
        job.reading("gpu_memory", 4 * MS, 1 << 30, device=job.device)
        job.reading("gpu_memory_total", 4 * MS, 80 << 30, device=job.device)
        job.reading("core_use", 5 * MS, 250, index=2)
        job.reading("memory_total", 6 * MS, 8 << 20)
        job.reading("memory_free", 6 * MS, 1 << 20)
        job.reading("process_resident", 7 * MS, 2048, **owner)
        job.reading("process_shared", 7 * MS, 1024, **owner)
        track.add(
            track.loss(what="scopes", cause="the ring was full", **owner), 11 * MS, 12 * MS, 5
        )
        track.add(track.gap(reason=0, **owner), 12 * MS, 13 * MS, -1)
        launch = dict(is_kernel=1, last=1, **job.place(["stuck"]))
        track.add(track.launch(name="spin", state=1, **launch), 14 * MS, how="open")
        track.add(track.launch(name="node", state=3, **launch), 4500 * US, how="open")
        job.scope(["stuck"], 13 * MS, 20 * MS, how="open", unfinished=1)
    return tape


def write_odd_names(tape):
    """Each is a scope with a kernel, a mark, a counter and a thread."""
    with Track(tape) as track:
        job = Job(track)
        for number, name in enumerate(ODD_NAMES):
            start = number * MS
            job.thread = track.thread(process=job.process, tid=100 + number, name=name)
            job.scope([name], start, start + MS)
            job.kernel(name, [name], start + US, start + 2 * US, start + 9 * US)
            track.add(track.mark(thread=job.thread, path=job.path(name)), start)
            track.add(track.counter(process=job.process, name=name), start, value=bits(1))
    return tape


def write_tangle(tape, random):
    """Nested scopes that share starts and ends, and overlapping kernels, recorded in any order.

    Returns the scopes as (path, start, end) and the kernels as (name, start, end).
    """
    scopes, pending = [], [((), 0, 60)]
    while pending:
        path, start, end = pending.pop()
        edges = sorted({start, end, *(random.randint(start, end) for _ in range(2))})
        for first, last in itertools.pairwise(edges):
            if len(path) < 5 and (not path or random.random() < 0.8):
                pending.append(((*path, f"s{len(scopes)}"), first, last))
                scopes.append(pending[-1])
    starts = [random.randrange(60) for _ in range(300)]
    kernels = [(f"k{i}", start, start + random.randrange(30)) for i, start in enumerate(starts)]
    with Track(tape) as track:
        job = Job(track)
        for path, start, end in random.sample(scopes, len(scopes)):
            job.scope(path, start, end)
        for name, start, end in kernels:
            job.kernel(name, [], start // 2, start, end)
    return scopes, kernels


def write_estimates(tape):
    """A traced step in a detail window, then one whose GPU times are estimates."""
    with Track(tape) as track:
        job = Job(track)
        owner = {"process": job.process}
        track.add(track.detail_window(**owner), 0, 5 * MS, 70)
        track.add(track.detail_window(**owner, continued=1), 5 * MS, 9 * MS, 80)
        track.add(track.detail_window(**owner, reason=1, switching=1), 9 * MS, 10 * MS, MS)
        for estimated, at in enumerate([0, 10 * MS]):
            timing = {"estimated": estimated}
            job.scope(["step"], at, at + 9 * MS)
            job.kernel("gemm", ["step"], at + US, at + MS, at + (2 + estimated) * MS, **timing)
            copy = {"direction": HOST_TO_DEVICE, "bytes": 8}
            job.work("copy", ["step"], at + 2 * US, at + 4 * MS, at + 5 * MS, **copy, **timing)
            job.work("memset", ["step"], at + 3 * US, at + 6 * MS, at + 7 * MS, bytes=4, **timing)
        track.add(track.order(**job.place(["step"]), order=1), 18 * MS, value=77)
    return tape


def write_two_hosts(tape, worker=False):
    """Ranks 0 and 1 have the same pid. The second host was started later."""
    for rank, host in enumerate(["north", "south"]):
        with Track(tape, host, boot=BOOT // (1 + rank)) as track:
            job = Job(track, rank=rank)
            job.thread = track.thread(process=job.process, tid=40 + worker)
            job.scope([host], 0, 9 * MS)
            for start in (1 * MS, 5 * MS):
                job.kernel(f"on_{host}", [host], start, start + US, start + US + (1 + rank) * MS)
            job.reading("core_use", MS, 100 * (1 + rank))
            job.reading("process_resident", MS, 1024 * (1 + rank), process=job.process)
    return tape


def export(tape, output, *options):
    gputape("export", tape, "-o", output, *options)
    return output


def events_of(tape, *options):
    lines = gputape("export", tape, "--format", "ndjson", *options).stdout.splitlines()
    return [json.loads(line) for line in lines]
