"""scripts/stages, through which scripts/lint keeps includes from pointing at a later stage."""

import pytest
from running import execute
from support import ROOT


@pytest.mark.parametrize(
    ("stage", "header", "complaint"),
    [
        ("output", "analysis/report.h", ""),
        ("probe", "probe/ring.h", ""),
        ("analysis", "output/layout.h", "src/analysis/a.c:2: analysis may not include output\n"),
        ("probe", "tape/kinds.h", "src/probe/a.c:2: probe may not include tape\n"),
        ("tape", "../cli/options.h", "src/tape/a.c:2: tape may not include ..\n"),
        ("new", "base/map.h", "src/new/a.c: new is no stage; scripts/stages lists them\n"),
    ],
)
def test_a_stage_includes_only_earlier_ones(tmp_path, stage, header, complaint):
    source = f"src/{stage}/a.c"
    (tmp_path / source).parent.mkdir(parents=True)
    (tmp_path / source).write_text(f'#include <stdio.h>\n#include "{header}"\n')
    done = execute([ROOT / "scripts/stages", source], cwd=tmp_path)
    assert (done.returncode, done.stderr) == (bool(complaint), complaint)
