"""Each way to install, and then the main job outside the checkout."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import zipfile

import pytest
from standin_cuda.driving import ENV, FOLDER, JOB
from support import BUILD, ROOT

pytestmark = pytest.mark.install

C_JOB = """
#include <gputape/gputape.h>
int main(void) {
    if (gputape_init(NULL) != 0)
        return 1;
    GPUTAPE_SCOPE("step") {}
    return gputape_shutdown();
}
"""
CMAKE_PROJECT = """
cmake_minimum_required(VERSION 3.22)
project(job C)
find_package(gputape 0.1 REQUIRED)
add_executable(job job.c)
target_link_libraries(job gputape::gputape)
"""
PYTHON_JOB = "import gputape\nwith gputape.record(), gputape.scope('step'): pass"
PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check"]


def call(*command, status=0, env=None, **options):
    clean = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, env=clean | (env or {}), **options
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


def check_records(program, job, folder, env=None):
    """Under `gputape run`, where the program finds the probe; then alone, the other way round."""
    folder.mkdir()
    call(program, "run", "-o", folder / "run.tape", "--", *job, cwd=folder, env=env)
    call(*job, cwd=folder, env=env)
    tapes = list(folder.iterdir())
    assert len(tapes) == 2
    for tape in tapes:
        scopes = json.loads(call(program, "report", tape, "--json").stdout)["scopes"]
        assert [(scope["path"], scope["count"]) for scope in scopes] == [("step", 1)]
    assert "WITHOUT CUDA" not in call(program, "version").stdout


def check_c_jobs(prefix, program, folder):
    (folder / "job.c").write_text(C_JOB)
    (folder / "CMakeLists.txt").write_text(CMAKE_PROJECT)
    call("cmake", "-G", "Ninja", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=folder)
    call("cmake", "--build", "build", cwd=folder)
    check_records(program, [folder / "build" / "job"], folder / "by-cmake")

    (description,) = prefix.rglob("gputape.pc")
    flags = call("pkg-config", "--cflags", "--libs", description).stdout.split()
    call("cc", "job.c", *flags, "-o", "job", cwd=folder)
    check_records(program, [folder / "job"], folder / "by-pkg-config")


def environment_with(requirement, folder):
    call(sys.executable, "-m", "venv", "--without-pip", folder)
    call(*PIP, "--python", folder / "bin" / "python", "install", requirement)
    return folder / "bin"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of the files as they are now, committed or not."""
    copy = tmp_path_factory.mktemp("source")
    listed = call("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).stdout
    for name in listed.splitlines():
        if (ROOT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, copy / name)
    call("git", "init", cwd=copy)
    call("git", "add", ".", cwd=copy)
    call("git", "-c", "user.name=test", "-c", "user.email=", "commit", "-m", "Copy", cwd=copy)
    return copy


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    call(*PIP, "wheel", "--wheel-dir", folder, source)
    (built,) = folder.iterdir()
    return built


def test_cmake_install_can_be_moved(tmp_path):
    call("cmake", "--install", BUILD, "--prefix", tmp_path / "installed")
    prefix = (tmp_path / "installed").rename(tmp_path / "moved")
    check_c_jobs(prefix, prefix / "bin" / "gputape", tmp_path)


def test_the_wheel_serves_python_and_c(wheel, tmp_path):
    assert "-cp311-abi3-linux_" in wheel.name
    assert {"gputape/py.typed", "gputape/_core.pyi"} <= set(zipfile.ZipFile(wheel).namelist())
    commands = environment_with(wheel, tmp_path / "env")
    check_records(
        commands / "gputape", [commands / "python", "-c", PYTHON_JOB], tmp_path / "by-import"
    )
    package = call(commands / "python", "-c", "import gputape; print(*gputape.__path__)").stdout
    check_c_jobs(tmp_path / package.strip(), commands / "gputape", tmp_path)


def test_the_wheel_brings_the_libraries_of_servers_and_stacks(wheel, tmp_path):
    program = environment_with(wheel, tmp_path / "env") / "gputape"
    traced = {"env": ENV | {"LD_DEBUG": "libs"}, "cwd": tmp_path}
    script = f"init; call {FOLDER / 'libstandin_launcher.so'} two_ways; sync"
    log = call(program, "run", "-o", "t", "--stacks", "native", "--", JOB, script, **traced).stderr
    assert "two_ways" in call(program, "report", tmp_path / "t", "--kernel", "k").stdout
    log += call(program, "monitor", "--duration", "10ms", "--listen", "0", **traced).stderr
    for library in ("libmicrohttpd", "libdw", "libelf", "libunwind"):
        assert re.search(rf"calling init: \S*/lib/carried/{library}\.so", log), library


def test_the_wheels_command_changes_nothing_that_the_job_inherits(wheel, tmp_path):
    folder = tmp_path / "odd [name]*"
    call(*PIP, "install", "--target", folder, wheel)
    program = tmp_path / "link"
    program.symlink_to(folder / "bin" / "gputape")
    job = [sys.executable, "-c", PYTHON_JOB]
    check_records(program, job, tmp_path / "job", env={"PYTHONPATH": str(folder)})

    def odd_signals():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])

    run = [program, "run", "--"]
    signals = ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]
    inherited = call(*run, *signals, preexec_fn=odd_signals, cwd=tmp_path).stdout
    assert inherited == call(*signals, preexec_fn=odd_signals).stdout
    call(*run, "sh", "-c", "exit 7", status=7, cwd=tmp_path)
    call(*run, "sh", "-c", "kill -TERM $PPID; exec sleep 20", status=-15, cwd=tmp_path)

    shutil.rmtree(next(folder.glob("*.dist-info")))
    assert "use python -m gputape" in call(program, "version", status=1).stderr


def test_pip_installs_from_a_git_url(source, tmp_path):
    commands = environment_with(f"git+{source.as_uri()}", tmp_path / "env")
    check_records(commands / "gputape", [commands / "python", "-c", PYTHON_JOB], tmp_path / "job")


def test_a_source_install_without_the_libraries_gives_the_cure(source, tmp_path):
    hidden = f"-DCMAKE_FIND_ROOT_PATH={tmp_path} -DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY"
    done = call(*PIP, "wheel", source, status=1, env={"CMAKE_ARGS": hidden}, cwd=tmp_path)
    assert "install libzstd-dev, or run scripts/setup" in " ".join(done.stderr.split())
