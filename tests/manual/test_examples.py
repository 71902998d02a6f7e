"""Runs each code block of README.md and docs/*.md, in a new folder of its own.

How to write a block, by the language after its fence:

sh, console   Each command must succeed. `python train.py` and `./job` are small jobs on the
              stand-in GPU; TAPE and those in TAPES are there, unless the block makes them.
              If lines begin with "$ ", only those are commands and the rest is their output.
c, cpp        Compiled and recorded; without a main() it is the body of one. PRELUDES has the names
python        that it may use undeclared.
sql           Queried on an H100 tape.
cmake         The end of a project that builds job.c against an installation.
text, or none Not code: a diagram or sample output. With a command in it, it is taken as `console`.

A comment on the line above the fence changes that:

<!-- needs a GPU -->, <!-- needs a cluster -->   Not run; its gputape options must still exist. For
                                                 one command, end its line with "# needs a GPU".
<!-- from examples/FILE -->                      Not run; it must be quoted from that file.

A page that tells of real recordings keeps them in tests/fixtures/PAGE/, as docs/tutorial.md does in
tests/fixtures/tutorial/. Its blocks get those tapes, by their names there, and its `gputape run`
lines count as needing a GPU. On such a page, and in any `console` block, quoted output is checked:
what follows a "$ " line, and a `text` or plain block that comes next after a `sh` block. The quoted
lines must be printed in that order. Lines may be left out, "..." stands for any text, and any run
of spaces and line breaks is one space.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
from python_support import environment
from sql_support import EAGER, WITH_WHEEL, query
from standin_cuda.driving import ENV, JOB, NEEDS_STANDIN
from support import BUILD, GPUTAPE, ROOT, gputape, record

from .pages import PAGES, blocks_of, long_options

pytestmark = NEEDS_STANDIN
BLOCKS = [block for page in PAGES for block in blocks_of(page)]
TAPES = ("t", "run.tape", "yesterday", "a", "b")
NEEDS_HARDWARE = re.compile(r"needs a (GPU|cluster)")
SANITIZE = "-fsanitize=address" * (b"libasan" in (BUILD / "libgputape.so").read_bytes())

# These need a package index, a CUDA toolkit or minutes. tests/test_install.py and the stages of
# scripts/test install and build the project in each way.
BUILD_COMMANDS = ("scripts/", "pip ", "python3 -m venv ", "cmake ", "nvcc ")

PRELUDES = {
    "c": """#include <gputape/gputape.h>
        #include <stdio.h>
        void work(void) {} void solve(void) {} void take_from_queue(void) {}
        uint64_t bytes = 4096, queue_length = 3;
    """,
    "cpp": """#include <gputape/gputape.hpp>
        void solve() {}
        std::string file = "weights"; uint64_t bytes = 4096;
    """,
    "python": """import gputape
class Loss(float): item = float.__float__
batch, queue_length = [1, 2], 3
batches, train = [batch] * 3, lambda batch: Loss(0.5)
solve = take_from_queue = lambda: None
""",
}
TORCH_PRELUDE = "import torch\nmodel, x = torch.nn.Linear(2, 2), torch.ones(2)\n"
MINIMAL_C = ROOT / "examples/minimal.c"

GPU_WORK = "init; repeat 6; push step; kernel gemm 200; kernel NAME 50; sync; pop; done"
# The server runs until it is stopped, which is when it has printed its address.
COMMAND = f"""#!/bin/bash
[[ $1 == view && $* != *" -o "* ]] || exec {GPUTAPE} "$@"
exec 3< <(exec {GPUTAPE} "$@")
read -r address <&3 && kill $! && [[ $address == http://127.0.0.1:* ]]
"""


def call(*command, cwd, env=None):
    done = subprocess.run(
        [str(part) for part in command if part],
        cwd=cwd,
        env=os.environ | (env or {}),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stdout
    return done.stdout


def write_program(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    path.chmod(0o700)


@pytest.fixture(scope="module")
def common(tmp_path_factory):
    """The files that examples take for granted."""
    folder = tmp_path_factory.mktemp("common")
    write_program(folder / "build/gputape", COMMAND)
    write_program(folder / "build/cc", f'#!/bin/sh\nexec {shutil.which("cc")} {SANITIZE} "$@"\n')
    write_program(folder / "job", f"#!/bin/sh\nexec {JOB} '{GPU_WORK}'\n")
    (folder / "train.py").write_text("import os\nos.execv('job', ['job'])\n")
    shutil.copy(MINIMAL_C, folder / "job.c")
    gputape("export", EAGER, "--to", "50ms", "-o", folder / "trace.json.gz")
    gputape("export", EAGER, "--to", "50ms", "-f", "chrome", "-o", f"{folder}/traces/")
    shutil.copytree(folder / "traces", folder / "log")
    gputape("export", EAGER, "-f", "uprofile", "-o", folder / "uprofile.log")
    gputape("run", "-o", folder / "TAPE", "--", folder / "job", env=ENV)
    call("cmake", "--install", BUILD, "--prefix", folder.parent / "prefix", cwd=folder)
    return folder


def own_tapes(page):
    folder = ROOT / "tests/fixtures" / page.stem
    return folder if folder.is_dir() else None


def is_output(block):
    return block.language in ("", "text") and not re.search(r"^(\$|gputape) ", block.text, re.M)


def commands_of(block):
    """Each with the output that is quoted for it."""
    text = block.text.replace("\\\n", " ")
    if re.search(r"^\$ ", text, re.M):
        return re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.M)
    return [(line, "") for line in text.splitlines() if line.strip() and line[0] != "#"]


def check_options(line):
    found = re.search(r"(?:^|[ /])gputape (\w+)(.*?)(?: -- | #|$)", line)
    if found:
        assert long_options(found[2]) <= long_options(gputape(found[1], "--help").stdout), line


def check_quote(quoted, printed):
    rest = " ".join(printed.split())
    for piece in filter(str.strip, re.split(r"\n|\.\.\.|…", quoted)):
        # A number is quoted whole.
        found = re.search(rf"(?<!\d)(?<!\d\.){re.escape(' '.join(piece.split()))}(?!\.?\d)", rest)
        assert found, f"{piece.strip()!r} is not in its place in:\n{printed}"
        rest = rest[found.end() :]


def is_run(line, block):
    is_synopsis = re.search(r" \[-", line)
    is_real_job = own_tapes(block.page) and re.search(r"gputape run ", line)
    skipped = NEEDS_HARDWARE.search(line) or line.startswith(BUILD_COMMANDS)
    return not (is_synopsis or is_real_job or skipped)


def run_shell(block, folder):
    for line, _ in commands_of(block):
        check_options(line)
    commands = [(line, quoted) for line, quoted in commands_of(block) if is_run(line, block)]
    if own_tapes(block.page):
        shutil.copytree(own_tapes(block.page), folder, dirs_exist_ok=True)
    else:
        for name in TAPES:
            shutil.copytree(EAGER, folder / name)
        for made in re.findall(r"gputape (?:run|import) .*-o (\S+)", block.text):
            shutil.rmtree(folder / made, ignore_errors=True)

    script = "set -e\n"
    for line, _ in commands:
        # A regression is an answer, which exits with 1, and so is "cannot tell", with 3.
        script += f"{{ {line}\n}}" + " || (($? == 1 || $? == 3))" * ("--fail-above" in line)
        script += "\nprintf '\\0'\n"
    env = ENV | WITH_WHEEL | {"prefix": str(folder.parent / "prefix")}
    env["PATH"] = f"{folder / 'build'}:{env['PATH']}"
    if "import gputape" in block.text:
        script = f"export {shlex.join(map('='.join, environment().items()))}\n{script}"
    printed = call("bash", "-c", script, cwd=folder, env=env).split("\0")

    if block.language == "console" or own_tapes(block.page):
        for (_, quoted), answer in zip(commands, printed, strict=False):
            check_quote(quoted, answer)
        for after in BLOCKS[BLOCKS.index(block) + 1 :][:1]:
            if commands and after.page == block.page and is_output(after) and not after.mark:
                check_quote(after.text, "".join(printed))


def check_recorded(folder, *job, env=None):
    result = record(folder / "example.tape", *job, cwd=folder, env=env)
    assert result["misuse"] == []
    assert [row["path"] for row in result["scopes"] if row["unfinished"]] == []


def run_compiled(block, folder):
    whole = block.text if " main(" in block.text else f"int main() {{\n{block.text}\nreturn 0; }}"
    source = folder / f"example.{block.language}"
    source.write_text(PRELUDES[block.language] + whole)
    compiler = {"c": ["cc", "-std=c11"], "cpp": ["c++", "-std=c++11"]}[block.language]
    flags = ["-Wall", "-Wno-unused-variable", "-Werror", f"-I{ROOT}/include", SANITIZE]
    call(*compiler, *flags, source, f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lgputape", cwd=folder)
    if "gputape_init" in whole:
        assert call("./a.out", cwd=folder) == ""
        assert list(folder.glob("*.tape/format"))
    else:
        check_recorded(folder, "./a.out")


def run_python(block, folder):
    python, code, env = sys.executable, PRELUDES["python"] + block.text, environment()
    if "gputape.torch" in block.text:
        python, code = ROOT / ".venv/torch/bin/python", TORCH_PRELUDE + code
    elif "from hta" in block.text:
        python, code, env = ROOT / ".venv/hta/bin/python", block.text, {}
    if not os.path.exists(python):
        pytest.skip(f"scripts/setup test has not installed {python}")
    (folder / "example.py").write_text(code)
    if "gputape.record(" in block.text or not env:
        call(python, "example.py", cwd=folder, env=env)
    else:
        check_recorded(folder, python, "example.py", env=env)


def run_cmake(block, folder):
    start = "cmake_minimum_required(VERSION 3.22)\nproject(job C)\nadd_executable(job job.c)\n"
    (folder / "CMakeLists.txt").write_text(start + block.text)
    settings = [f"-DCMAKE_PREFIX_PATH={folder.parent / 'prefix'}", f"-DCMAKE_C_FLAGS={SANITIZE}"]
    call("cmake", "-G", "Ninja", "-B", "out", *settings, cwd=folder)
    call("cmake", "--build", "out", cwd=folder)
    assert "a million terms" in call("out/job", cwd=folder)


def run_sql(block, _):
    assert isinstance(query(EAGER, block.text), list)


RUNNERS = {
    **dict.fromkeys(["sh", "console", "text", ""], run_shell),
    **dict.fromkeys(["c", "cpp"], run_compiled),
    "python": run_python,
    "cmake": run_cmake,
    "sql": run_sql,
}


@pytest.mark.parametrize("block", [block for block in BLOCKS if not is_output(block)], ids=str)
def test_example(block, common, tmp_path):
    if NEEDS_HARDWARE.fullmatch(block.mark or ""):
        for line in block.text.replace("\\\n", " ").splitlines():
            check_options(line)
    elif block.mark:
        assert block.mark.startswith("from "), "see the top of this file for the comments it knows"
        check_quote(block.text, (ROOT / block.mark.removeprefix("from ")).read_text())
    else:
        assert block.language in RUNNERS, "mark it as the top of this file says, or add a runner"
        shutil.copytree(common, tmp_path, dirs_exist_ok=True)
        RUNNERS[block.language](block, tmp_path)


def test_no_fence_is_overlooked():
    for page in PAGES:
        assert page.read_text().count("```") == 2 * len(blocks_of(page)), page


def test_a_quote_must_be_printed_in_its_order():
    printed = "Steps\n  25 steps:  mean 15.0 ms,\n    p50 13.8 ms\nKernels\n"
    check_quote("Steps\n25 steps: ... p50 13.8 ms\n...\nKernels\n", printed)
    for wrong in ("26 steps", "5 steps", "mean 15", "Kernels\nSteps", "p50 ... mean"):
        with pytest.raises(AssertionError):
            check_quote(wrong, printed)
