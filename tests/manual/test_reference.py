"""The manual's links lead somewhere, and it lists the options that --help does."""

import re

import pytest
from support import ROOT, gputape

from .pages import PAGES, anchors_of, links_of, options_in_tables, prose_of, section

DOCS = ROOT / "docs"
OTHER_PAGES = [ROOT / "CHANGELOG.md", ROOT / "bench/README.md", ROOT / "tests/fixtures/README.md"]
# Where a command has options beside those in its section of commands.md.
MORE_OPTIONS = {"run": ["kernels.md", "counters.md"], "diff": ["diff.md"]}


@pytest.mark.parametrize("page", PAGES + OTHER_PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_a_file_and_a_heading(page):
    for file, anchor in links_of(page):
        assert file.exists()
        assert not anchor or anchor in anchors_of(file), f"{file.name} has no #{anchor}"


def test_the_readme_links_every_page():
    assert set(PAGES[1:]) <= {file for file, _ in links_of(PAGES[0])}


def test_the_pages_that_the_code_names_exist():
    folders = ("src", "include", "python", "viewer", "examples", "scripts")
    files = [file for name in folders for file in (ROOT / name).rglob("*") if file.is_file()]
    named = {page for file in files for page in re.findall(rb"docs/[\w-]+\.md", file.read_bytes())}
    assert named and [page for page in named if not (ROOT / page.decode()).exists()] == []


def commands():
    return re.findall(r"^  (\w+)  ", gputape("--help").stdout, re.M)


def test_every_command_is_listed():
    table = prose_of(DOCS / "commands.md").split("\n## ")[0]
    assert sorted(re.findall(r"^\| \[?`(\w+)", table, re.M)) == sorted(commands())


def test_each_command_has_the_options_of_its_help():
    in_help, in_manual = set(), set()
    for command in commands():
        listed = re.findall(r"^  (?:(-\w),|   ) (--\S+)", gputape(command, "--help").stdout, re.M)
        text = section(DOCS / "commands.md", f"gputape {command}")
        text += "".join(prose_of(DOCS / page) for page in MORE_OPTIONS.get(command, []))
        documented = options_in_tables(text)
        in_manual |= {(command, option) for option in documented}
        # A row may give only the short spelling.
        in_help |= {
            (command, option)
            for short, option in listed
            if option in documented or not short or f"| `{short} " not in text
        }
    assert in_manual == in_help
    assert ("run", "--pc-period") in in_help
