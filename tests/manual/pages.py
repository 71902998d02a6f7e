"""The Markdown files as blocks, sections and links."""

import re
from pathlib import Path
from typing import NamedTuple

from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCED = re.compile(r"^(?:<!-- (.*) -->\n)? *```(\w*)\n((?s:.*?))^ *```$", re.M)


class Block(NamedTuple):
    page: Path
    line: int
    mark: str | None  # the comment on the line above
    language: str
    text: str

    def __str__(self):
        return f"{self.page.name}:{self.line}"


def blocks_of(page):
    text = page.read_text()
    return [
        Block(page, text.count("\n", 0, found.start(2)) + 1, *found.groups())
        for found in FENCED.finditer(text)
    ]


def prose_of(page):
    return FENCED.sub("", page.read_text())


def anchors_of(page):
    """As GitHub spells them."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    """Those within the project, each as a file and an anchor."""
    for target in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose_of(page)):
        file, _, anchor = target.partition("#")
        yield page.parent / file if file else page, anchor


def section(page, heading):
    """Up to the next heading of any level; empty if there is none."""
    found = re.search(rf"^#+ {heading}\n(.*?)(?=^#|\Z)", prose_of(page), re.M | re.S)
    return found[1] if found else ""


def long_options(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text))


def options_in_tables(text):
    """Those in the first column of the tables that are headed "Option"."""
    tables = "".join(re.findall(r"^\| Option \|.*\n((?:\|.*\n)+)", text, re.M))
    return long_options(" ".join(re.findall(r"^\|(.*?)(?<!\\)\|", tables, re.M)))
