"""One build serves CUDA 12 and 13 only if all that the backend reads lies alike in their headers.

What it reads is taken from its source. Each fact's value in the headers that it was built with
becomes a static assertion, which must compile with the other headers."""

import re
import subprocess

import pytest
from standin_cuda.driving import FOLDER
from support import ROOT

BACKEND = ROOT / "src/probe/cuda"
SOURCE = "".join(path.read_text() for path in BACKEND.glob("*.[ch]"))
INCLUDES = "#include <cupti.h>\n#include <stddef.h>\n#include <stdio.h>\n"
RECORDS = r"\b(CUpti_Activity(?:Kernel|Memcpy|MemcpyPtoP|Memset))(\d+)\b"
ARGUMENTS = r"\bCUDA_(?:MEMCPY\w+|\w+_NODE_PARAMS\w*)"  # that the hooks read


def compile_with(release, text, *options):
    listing = FOLDER / f"headers-{release}.txt"
    if not listing.exists():
        pytest.skip(f"this build has no headers of CUDA {release}")
    folders = [*listing.read_text().split(";"), ROOT / "src", ROOT / "include"]
    command = ["cc", "-D_GNU_SOURCE", *(f"-I{folder}" for folder in folders), *options, "-xc", "-"]
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def members(headers, struct):
    if alias := re.search(rf"typedef (\w+_v\d+) {struct};", headers):
        struct = alias[1]
    end = re.search(rf"\}}\s*{struct}\s*;", headers).start()
    body = headers[headers.rindex("typedef struct", 0, end) : end].partition("{")[2]
    while "{" in body:
        body = re.sub(r"\{[^{}]*\}", "", body)
    return set(re.findall(r"(\w+);", body))


@pytest.fixture(scope="module")
def facts(tmp_path_factory):
    """Gives (name, field, value): a constant has no field, a field's value is offset and size."""
    headers = compile_with("13", INCLUDES, "-E", "-P")
    table = compile_with("13", (BACKEND / "call_table.c").read_text(), "-E", "-P")
    used = SOURCE + table[table.rindex("driver_calls[]") :]
    known = set(re.findall(r"\w+", headers))
    constants = set(re.findall(r"\b(?:CUPTI|CUDA_ERROR|CU)_\w+", used)) & known
    constants -= {"CUPTI_DRIVER_TRACE_CBID_SIZE"}
    structs = set(
        re.findall(
            r"\b(?:cu\w+_params|CUpti_(?:Callback|Resource|Graph)Data|CUlaunchConfig)\b", used
        )
    )
    structs = structs & known | {"".join(record) for record in re.findall(RECORDS, SOURCE)}
    read = set(re.findall(r"->(\w+)", SOURCE)) | {"hStream"}
    pairs = [(name, None) for name in constants]
    pairs += [(name, field) for name in structs for field in members(headers, name) & read]
    for name in set(re.findall(ARGUMENTS, SOURCE)):
        pairs += [(name, field) for field in members(headers, name)]
    prints = "".join(f'printf("%ld\\n", (long)({expression(*pair)}));' for pair in pairs)
    program = tmp_path_factory.mktemp("layouts") / "values"
    compile_with("13", f"{INCLUDES} int main(void) {{ {prints} }}", "-o", program)
    values = subprocess.check_output([program], text=True).split()
    return [(*pair, value) for pair, value in zip(pairs, values, strict=True)]


def expression(name, field):
    return f"offsetof({name}, {field}) * 1000 + sizeof((({name} *)0)->{field})" if field else name


@pytest.mark.parametrize("release", ["12.0", "12.9", "13"])
def test_the_backend_reads_only_what_lies_alike(facts, release):
    headers = compile_with(release, INCLUDES, "-E", "-P")
    known = set(re.findall(r"\w+", headers))
    newest = {
        stem: f"{stem}{version}"
        for stem, version in sorted(re.findall(RECORDS, headers), key=lambda pair: int(pair[1]))
    }
    checks = {}
    for name, field, value in facts:
        theirs = newest.get(name.rstrip("0123456789"), name)  # the one that CUPTI delivers
        if theirs in known:
            checks[f"{name}.{field}"] = f"{expression(theirs, field)} == {value}"
        elif name.startswith("CUPTI_DRIVER_TRACE_CBID_"):  # then its id must mean nothing there
            checks[name] = f"CUPTI_DRIVER_TRACE_CBID_SIZE <= {value}"
    assert len(checks) > 200 and any(name.endswith(".gridId") for name in checks)
    assertions = "".join(f'_Static_assert({test}, "{name}");\n' for name, test in checks.items())
    compile_with(release, INCLUDES + assertions, "-fsyntax-only")
