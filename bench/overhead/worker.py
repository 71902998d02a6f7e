"""One job under one tool, driven over its stdin and stdout (see workloads/protocol.py)."""

import os
import re
import select
import subprocess
import tempfile
import time
from pathlib import Path

from . import processes
from .tools import Tool
from .workloads import ENVIRONMENT, Program

REPLY = re.compile(rb"reply=(\d+)\n")


class Worker:
    """A worker that fails is ended and keeps the reason in `problem`. It never raises."""

    def __init__(self, tool: Tool, program: Program, scratch: Path) -> None:
        self.tool = tool
        self.output = Path(tempfile.mkdtemp(prefix=f"{program.name}-{tool.name}-", dir=scratch))
        self.log = Path(f"{self.output}.log")
        self.pid = 0  # of the job, which a tool may have started as its child
        self.ranks: list[int] = []  # the job and the processes that it started
        self.problem: str | None = None
        self.unread = b""
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                tool.command(program, self.output),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
                env=os.environ | ENVIRONMENT | tool.environment,
            )
        assert self.process.stdin and self.process.stdout
        self.commands, self.replies = self.process.stdin, self.process.stdout

    def fail(self, reason: str) -> None:
        if self.problem:
            return
        if self.process.poll() is None:
            processes.kill([self.process.pid, *processes.descendants(self.process.pid)])
            self.process.wait()
        self.commands.close()
        self.problem = f"{reason}: {self.log.read_text(errors='replace')[-1200:].strip()}"

    def send(self, command: str, number: int) -> None:
        if self.problem:
            return
        try:
            self.commands.write(f"{command} {number}\n".encode())
        except BrokenPipeError:
            self.fail("ended early")

    def receive(self, deadline: float) -> int | None:
        while not self.problem:
            if match := REPLY.search(self.unread):
                self.unread = self.unread[match.end() :]
                return int(match[1])
            if not select.select([self.replies], [], [], max(deadline - time.monotonic(), 0))[0]:
                self.fail("did not answer in time")
            elif data := self.replies.read(1 << 16):
                self.unread += data
            else:
                self.fail("ended early")
        return None

    def dismiss(self) -> None:
        self.commands.close()

    def wait(self, deadline: float) -> None:
        try:
            status = self.process.wait(max(deadline - time.monotonic(), 0))
        except subprocess.TimeoutExpired:
            self.fail("did not end in time")
            return
        if status != 0 and self.tool.exit_status_counts:
            self.fail(f"ended with status {status}")

    def output_bytes(self) -> int:
        return sum(file.stat().st_size for file in self.output.rglob("*") if file.is_file())
