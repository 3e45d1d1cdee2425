import os
import re
import runpy

from markdown import Markdown
from mkdocs.commands.build import build
from mkdocs.config import load_config

from support.manual import DOCS, PAGES, ROOT, name_of


def html_of(page):
    return Markdown(extensions=["fenced_code", "tables", "toc"]).convert(page.read_text("utf-8"))


def test_the_generated_pages_are_current():
    for name, text in runpy.run_path(DOCS / "generate_reference.py")["pages"]().items():
        assert (DOCS / "reference" / name).read_text("utf-8") == text, "Run make docs."


def test_the_site_builds_without_a_warning(tmp_path):
    build(load_config(os.fspath(ROOT / "mkdocs.yml"), site_dir=os.fspath(tmp_path), strict=True))
    assert len(list(tmp_path.rglob("*.html"))) >= len(PAGES)


def test_every_link_and_picture_leads_to_a_file_and_its_heading():
    pages, broken = {page: html_of(page) for page in PAGES}, []
    for page, html in pages.items():
        for address, anchor in re.findall(r'(?:href|src)="(?!https?:)([^"#]*)#?([^"]*)"', html):
            target = (page.parent / address).resolve() if address else page
            if not target.exists() or (anchor and f'id="{anchor}"' not in pages[target]):
                broken.append(f"{name_of(page)}: {address}#{anchor}")
    assert broken == []


def test_the_pages_that_the_code_names_exist():
    texts = (file.read_text("utf-8") for top in ("CBCTCorrection", "Testing") for file in (ROOT / top).rglob("*.py"))
    named = {name for text in texts for name in re.findall(r"docs/[\w/-]+\.md", text)}
    assert named <= set(map(name_of, PAGES))
