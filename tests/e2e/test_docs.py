"""The manual's examples run, and its links resolve."""

import doctest
import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)


def read_page(page):
    return page.read_text(encoding="utf-8")


def parametrize_pages(mark):
    pages = [page for page in PAGES if mark in read_page(page)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@parametrize_pages("```console")
def test_console_examples(page, riskxl, tmp_path):
    for language, title, body in BLOCK.findall(read_page(page)):
        if title:
            (tmp_path / title).write_text(body, encoding="utf-8")
        elif language == "console":
            for example in re.split(r"^\$ ", body, flags=re.MULTILINE)[1:]:
                command, *expected_lines = example.splitlines()
                program, *arguments = shlex.split(command)
                assert program == "riskxl"
                process = riskxl(*arguments, cwd=tmp_path)
                assert process.returncode == 0, process.stderr
                for line in expected_lines:
                    assert line == "..." or line in process.stdout + process.stderr, command


@parametrize_pages(">>> ")
def test_python_examples(page):
    outcome = doctest.testfile(str(page), module_relative=False, encoding="utf-8")
    assert outcome.attempted and not outcome.failed


@parametrize_pages("](")
def test_links(page):
    for target, _, anchor in re.findall(r"\]\(([^)#:]*)(#([^)]+))?\)", read_page(page)):
        other = page.parent / target if target else page
        assert other.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.+)", read_page(other), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_readme_lists_every_page():
    assert [page.name for page in PAGES[2:] if f"docs/{page.name}" not in read_page(PAGES[0])] == []
