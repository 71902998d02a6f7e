"""Source lines and SASS of real cubins, with samples from the stand-in at their real offsets."""

import ctypes
import os
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect
from sampled import (
    NVCC,
    NVDISASM,
    PLANTED,
    WITH_NVDISASM,
    blamed,
    giving,
    hottest,
    kernel_json,
    kernel_text,
    planted_line,
)
from standin_cuda.driving import NEEDS_STANDIN, recorded, run_alone
from support import BUILD, ROOT, gputape, report
from viewing import Viewer, chromium

pytestmark = [
    NEEDS_STANDIN,
    pytest.mark.skipif(not (NVCC and NVDISASM), reason="needs nvcc and nvdisasm"),
]
HEADER = """\
__device__ __forceinline__ float inner(float x) {
    return x * x + 1; // </script>\x1b[31m
}
__device__ __forceinline__ float outer(float x) {
    return inner(x) * __sinf(x);
}
"""
SOURCE = """\
#include "lib/maths.cuh"
__device__ __noinline__ float apart(float x) { return sqrtf(x) / 3.3f; }
extern "C" __global__ void other(float *data) { data[threadIdx.x] = apart(data[1]); }
extern "C" __global__ void inlined(float *data) {
    float loaded = data[threadIdx.x * 32];

    float result = outer(loaded);
    data[threadIdx.x] = __shfl_down_sync(~0U, result, 1);
}
"""


def compile_cubin(source, target, *options):
    command = [NVCC, "-cubin", "-arch=sm_90", f"-I{ROOT}/src", *options, source, "-o", target]
    subprocess.run(command, check=True)
    return target


def write_sources(folder):
    (folder / "lib").mkdir(parents=True)
    (folder / "lib/maths.cuh").write_text(HEADER)
    (folder / "main.cu").write_text(SOURCE)
    return folder / "main.cu"


def listed(cubin, kernel):
    """NVIDIA's own reading: offset, text and lines of each instruction."""
    text = subprocess.check_output([NVDISASM, "-c", "-gi", cubin], text=True)
    section = re.search(rf"^\.text\.{kernel}:$(.*?)(^//---|\Z)", text, re.S | re.M)[1]
    found, places, fresh = [], [], True
    for line in section.splitlines():
        if place := re.match(r'\s*//## File "(.*?)", line (\d+)', line):
            places, fresh = ([] if fresh else places) + [(place[1], int(place[2]))], False
        elif code := re.match(r"\s*/\*(\w+)\*/(.*?);", line):
            found.append((int(code[1], 16), " ".join(code[2].split()), places))
            fresh = True
    return found


def unlabelled(text):
    return re.sub(r"\.L_x_\d+", "", text)


def offset_of(cubin, kernel, opcode):
    return next(offset for offset, text, _ in listed(cubin, kernel) if opcode in text)


def sample(tape, cubin, *samples):
    launches = "".join(f"kernel {name} 1;" for name in dict.fromkeys(row[0] for row in samples))
    script = f"init; module {cubin}; {launches} sync"
    return recorded(tape, script, "--pc-sampling", env=giving(tape, *samples))


def places_of(listing, instruction):
    return [(listing["files"][at["file"]]["path"], at["line"]) for at in instruction["places"]]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    return compile_cubin(write_sources(folder), folder / "main.cubin", "-lineinfo")


@pytest.fixture(scope="module")
def own(built):
    """A tape that was recorded here."""
    tape = built.with_suffix(".tape")
    square, shuffle = (offset_of(built, "inlined", opcode) for opcode in ("FFMA", "SHFL"))
    sample(tape, built, ("inlined", square, "wait", 900), ("inlined", shuffle, "mio_throttle", 100))
    return tape


@pytest.mark.parametrize("options", [[], ["-arch=sm_75"], ["-arch=sm_120"], ["-G"]], ids=str)
def test_instructions_and_lines_are_those_of_nvdisasm(tape, built, options):
    cubin = built
    if options:
        flags = options if "-G" in options else ["-lineinfo", *options]
        cubin = compile_cubin(built.with_suffix(".cu"), tape.with_suffix(".cubin"), "-w", *flags)
    sample(tape, cubin, ("inlined", 0, "wait", 1), ("other", 0, "wait", 1))
    for kernel in "inlined", "other":
        (listing,) = kernel_json(tape, kernel)["disassembly"]
        theirs = listed(cubin, kernel)
        assert len(theirs) > 10 and listing["target"].startswith("sm_")
        for ours, (offset, text, places) in zip(listing["instructions"], theirs, strict=True):
            assert (ours["offset"], unlabelled(ours["text"])) == (offset, unlabelled(text))
            outside_toolkit = [place for place in places if "/include/" not in place[0]]
            assert places_of(listing, ours) == outside_toolkit
            assert (ours["branch_to"] is not None) >= ("BRA" in text)


def test_inlined_code_has_its_own_line_and_counts_for_its_callers(own):
    (listing,) = kernel_json(own, "inlined")["disassembly"]
    counts = {
        (Path(file["path"]).name, line["line"]): (line["samples"], line["with_inlined"])
        for file in listing["files"]
        for line in file["lines"]
        if line["with_inlined"]
    }
    assert counts.pop(("maths.cuh", 5), (0, 900)) == (0, 900)  # ptxas may leave this frame out
    assert counts == {
        ("maths.cuh", 2): (900, 900),
        ("main.cu", 7): (0, 900),
        ("main.cu", 8): (100, 100),
    }
    text = kernel_text(own, "inlined")
    assert re.search(r"90.0% +wait 100%  maths.cuh:2 inlined at .*main.cu:7", text)
    assert "Break the chain of dependent operations" in text and "FFMA" in text
    assert "// </script>\\x1b[31m" in text and "\x1b" not in text

    first = report(own)["pc_samples"]["lines"][0]
    assert (Path(first["file"]).name, first["line"], first["samples"]) == ("maths.cuh", 2, 900)
    assert re.search(r"maths.cuh:2 in inlined.*\n +return x \* x", gputape("report", own).stdout)


def test_a_stall_is_traced_to_the_planted_line_that_it_waits_for(tape):
    cubin = compile_cubin(PLANTED, tape.with_suffix(".cubin"), "-lineinfo")
    stalls = {
        "uncoalesced": (offset_of(cubin, "uncoalesced", "FADD"), "long_scoreboard", "LDG"),
        "bank_conflicts": (offset_of(cubin, "bank_conflicts", "FADD"), "short_scoreboard", "LDS"),
        "barrier_imbalance": (offset_of(cubin, "barrier_imbalance", "BAR") + 32, "barrier", "BAR"),
        "many_registers": (offset_of(cubin, "many_registers", "FADD"), "long_scoreboard", "LDG"),
    }
    sample(tape, cubin, *((name, at, why, 500) for name, (at, why, _) in stalls.items()))
    assert len(list(tape.glob("*.binary"))) == 1
    for name, (at, _, opcode) in stalls.items():
        (listing,) = kernel_json(tape, name)["disassembly"]
        instructions = listing["instructions"]
        assert opcode in instructions[instructions[at // 16]["waits_for"] // 16]["text"]
        assert blamed(hottest(listing)[1]) == planted_line(PLANTED, name)
    assert "waits for stalls.cu:11: float loaded" in kernel_text(tape, "uncoalesced")


def test_a_cubin_from_nvrtc_has_its_lines(tape, tmp_path):
    library = Path(NVCC).resolve().parents[1] / "lib64/libnvrtc.so"
    if not library.exists():
        pytest.skip("needs NVRTC")
    nvrtc, program, size = ctypes.CDLL(str(library)), ctypes.c_void_p(), ctypes.c_size_t()
    text = b'extern "C" __global__ void jit(float *x) {\n    x[0] *= 3;\n}\n'
    assert not nvrtc.nvrtcCreateProgram(ctypes.byref(program), text, b"jit.cu", 0, None, None)
    flags = (ctypes.c_char_p * 2)(b"-arch=sm_90", b"-lineinfo")
    assert not nvrtc.nvrtcCompileProgram(program, 2, flags)
    assert not nvrtc.nvrtcGetCUBINSize(program, ctypes.byref(size))
    content = ctypes.create_string_buffer(size.value)
    assert not nvrtc.nvrtcGetCUBIN(program, content)
    (cubin := tmp_path / "jit.cubin").write_bytes(content.raw)
    sample(tape, cubin, ("jit", offset_of(cubin, "jit", "FMUL"), "long_scoreboard", 9))
    file, line = hottest(kernel_json(tape, "jit")["disassembly"][0])
    assert (Path(file["path"]).name, file["source"], line["line"]) == ("jit.cu", "not_found", 2)
    (tmp_path / "jit.cu").write_bytes(text)
    assert "x[0] *= 3;" in kernel_text(tape, "jit", "--source", tmp_path)


def test_without_line_information_there_are_instructions_and_the_cure(tape, built):
    cubin = compile_cubin(built.with_suffix(".cu"), tape.with_suffix(".cubin"))
    result = sample(tape, cubin, ("inlined", offset_of(cubin, "inlined", "FFMA"), "wait", 9))
    assert (result["pc_samples"]["lines"], result["pc_samples"]["without_lines"]) == ([], 9)
    text = kernel_text(tape, "inlined")
    assert re.search(r"100(.0)?% +wait 100%  \w+  FFMA", text) and "-lineinfo" in text
    assert "-lineinfo" in gputape("report", tape).stdout


@pytest.mark.parametrize(
    ("script", "said"),
    [
        (None, "cannot be run"),
        ("echo 'nvdisasm fatal : too new'; exit 1", "too new): install"),
        ("exec yes", "stopped after 64 MiB"),
        ("true", "listed nothing"),
    ],
)
def test_without_a_working_nvdisasm_the_lines_remain(own, tmp_path, script, said):
    tool = tmp_path / "nvdisasm"
    if script:
        tool.write_text(f"#!/bin/sh\n{script}\n")
        tool.chmod(0o700)
    (listing,) = kernel_json(own, "inlined", env={"GPUTAPE_NVDISASM": str(tool)})["disassembly"]
    assert said in listing["problem"] and "x * x + 1" in hottest(listing)[1]["text"]
    assert [(one["text"], one["samples"]) for one in listing["instructions"]] == [
        (None, 900),
        (None, 100),
    ]


def test_nvdisasm_is_never_taken_from_a_relative_folder(own, tmp_path):
    (tmp_path / "nvdisasm").write_text(f"#!/bin/sh\n: >{tmp_path}/ran\n")
    (tmp_path / "nvdisasm").chmod(0o700)
    env = {"GPUTAPE_NVDISASM": "", "PATH": f".::{Path(NVDISASM).parent}"}
    done = gputape("report", own, "--kernel", "inlined", env=env, cwd=tmp_path)
    assert "FFMA" in done.stdout and not (tmp_path / "ran").exists()


def source_of(tape, *options):
    file, line = hottest(kernel_json(tape, "inlined", *options)["disassembly"][0])
    assert (Path(file["path"]).name, line["line"]) == ("maths.cuh", 2)
    return file["source"], line["text"] is not None


def test_a_copied_tape_shows_lines_but_reads_only_what_it_is_told_to(own, built, tape, tmp_path):
    subprocess.run(["cp", "-a", own, tape], check=True)
    assert source_of(own) == ("found", True)
    assert source_of(tape) == ("not_trusted", False)
    assert "x * x" not in gputape("report", tape, cwd=built.parent).stdout
    assert "x * x" not in gputape("view", tape, "-o", "-").stdout
    assert source_of(tape, "--source", built.parent) == ("found", True)
    assert source_of(tape, "--source", tmp_path) == ("not_found", False)
    (tmp_path / "lib").symlink_to(built.parent / "lib")
    assert source_of(tape, "--source", tmp_path) == ("not_found", False)
    for source, expected in (own, "found"), (tape, "not_trusted"):
        gputape("snapshot", source, "-o", tmp_path / expected)
        assert source_of(tmp_path / expected)[0] == expected
    assert "not a folder" in gputape("report", tape, "--source", built, status=2).stderr


def test_joining_a_shared_tape_does_not_make_it_trusted(built, tape, tmp_path):
    def rank(number, into):
        hot = ("inlined", offset_of(built, "inlined", "FFMA"), "wait", 9)
        env = giving(into, hot, RANK=str(number), WORLD_SIZE="3")
        recorded(into, f"init; module {built}; kernel inlined 1; sync", "--pc-sampling", env=env)

    ranked = {"RANK": "0", "WORLD_SIZE": "3"}
    recorded(tape, "init; kernel other 1; sync", env=ranked)
    theirs = shutil.copytree(tape, tmp_path / "theirs", ignore=shutil.ignore_patterns("origin"))
    for joined, expected in (tape, ("found", True)), (theirs, ("not_trusted", False)):
        rank(1, joined)
        assert source_of(joined) == expected


def test_recording_into_a_tape_from_elsewhere_does_not_make_it_trusted(built, tape, tmp_path):
    recorded(tape, "init; kernel other 1; sync")
    theirs = shutil.copytree(tape, tmp_path / "theirs", ignore=shutil.ignore_patterns("origin"))
    env = giving(theirs, ("inlined", offset_of(built, "inlined", "FFMA"), "wait", 9))
    env |= {"GPUTAPE_TAPE": str(theirs), "GPUTAPE_OPTIONS": "pc-sampling"}
    env["CUDA_INJECTION64_PATH"] = str(BUILD / "libgputape.so.0")
    run_alone(f"init; module {built}; kernel inlined 1; sync", env)
    assert source_of(theirs) == ("not_trusted", False)


@pytest.mark.parametrize("path", ["../../out/m.cuh", "lib/secrets.key", "lib/special.cuh"])
def test_a_forged_path_reaches_no_other_file(built, tape, tmp_path, path):
    inside = tmp_path / "in/side"
    (inside / "lib").mkdir(parents=True)
    (tmp_path / "out").mkdir()
    for secret in tmp_path / "out/m.cuh", inside / "lib/secrets.key":
        secret.write_text("secret\n" * 9)
    os.mkfifo(inside / "lib/special.cuh")
    folder, name = path.rsplit("/", 1)
    honest = f"{built.parent}/lib\0".encode()
    content = built.read_bytes().replace(
        honest, folder.rjust(len(honest) - 1, "/").encode() + b"\0"
    )
    content = content.replace(b"maths.cuh\0", name.rjust(9, "/")[-9:].encode() + b"\0")
    if len(name) > 9:
        (inside / path).rename(inside / folder / name[-9:])
    (cubin := tmp_path / "forged").write_bytes(content)
    sample(tape, cubin, ("inlined", offset_of(built, "inlined", "FFMA"), "wait", 9))
    (tape / "origin").unlink()
    file, line = hottest(kernel_json(tape, "inlined", "--source", inside)["disassembly"][0])
    assert file["path"].endswith(name[-9:]) and line["text"] is None
    assert file["source"] == ("not_found" if ".." in path else "not_source")


def test_a_moved_or_changed_file_is_said_to_be(tape, tmp_path):
    cubin = compile_cubin(write_sources(tmp_path / "old"), tmp_path / "cubin", "-lineinfo")
    sample(tape, cubin, ("inlined", offset_of(cubin, "inlined", "FFMA"), "wait", 9))
    shutil.move(tmp_path / "old", new := tmp_path / "new")
    assert source_of(tape) == ("not_found", False)
    assert "--source DIR says where it is now" in kernel_text(tape, "inlined")
    assert source_of(tape, "--source", new) == ("found", True)
    os.utime(new / "lib/maths.cuh", (1, 1))
    assert source_of(tape, "--source", new) == ("may_differ", True)
    (new / "lib/maths.cuh").write_text("// one line\n")
    assert source_of(tape, "--source", new) == ("changed", False)
    assert "it has changed" in " ".join(gputape("report", tape, "--source", new).stdout.split())


def test_damaged_line_tables_cost_only_lines(built, tape, tmp_path):
    whole, script = built.read_bytes(), "init;"
    start = whole.index(f"{built.parent}".encode()) - 24
    for seed in range(16):
        draw, content = random.Random(seed), bytearray(whole)
        for _ in range(4):
            content[start + draw.randrange(400)] = draw.choice([0, 0xFF, draw.randrange(256)])
        (tmp_path / str(seed)).write_bytes(content)
        script += f"module {tmp_path}/{seed}; kernel inlined 1; sync;"
    env = giving(tape, ("inlined", 64, "wait", 1), ("inlined", 2**32 - 1, "long_scoreboard", 1))
    found = recorded(tape, script, "--pc-sampling", env=env)["pc_samples"]
    assert sum(line["samples"] for line in found["lines"]) + found["without_lines"] == 32
    assert kernel_text(tape, "inlined", env={"GPUTAPE_NVDISASM": "/none"}).count("Variant") == 16


def test_the_viewer_shows_the_annotated_source(own, tmp_path):
    gputape("view", own, "-o", page := tmp_path / "page.html", env=WITH_NVDISASM)
    with chromium() as browser:
        viewer = Viewer(browser)
        viewer.open(page.as_uri()).get_by_role("tab", name="Source").click()
        code = viewer.page.locator("#code")
        expect(code).to_contain_text("90.0% wait: waiting a fixed few cycles")
        line = code.locator("tr", has_text="return x * x + 1; // </script>")
        expect(line).to_contain_text("90.0%")
        expect(code.locator(".instruction", has_text="FFMA")).to_be_visible()
        line.click()
        expect(code.locator(".instruction", has_text="FFMA")).to_be_hidden()
        assert viewer.trouble == []
