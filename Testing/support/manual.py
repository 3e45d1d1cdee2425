"""The pages of the manual, with the README."""

import re
from pathlib import Path
from textwrap import dedent

ROOT = Path(__file__).resolve().parents[2]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def code_blocks(page):
    """The language and the text of each fenced block."""
    return [
        (language, dedent(code)) for language, code in re.findall(r"(?s)```(\w+)\n(.*?)```", page.read_text("utf-8"))
    ]
