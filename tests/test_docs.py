"""The manual's links, paths and commands lead somewhere."""

import re
import shlex
from pathlib import Path

import click
import pytest

from sslsdata.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PIPELINES = sorted((ROOT / "pipelines").glob("*.toml"))
FENCED = re.compile(r"^```.*?^```", re.DOTALL | re.MULTILINE)


def read(path):
    return path.read_text(encoding="utf-8")


def anchors(page):
    headings = re.findall(r"^#+ (.+)", FENCED.sub("", read(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each link within the project."""
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", read(page)):
        yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for target, anchor in links(page):
        assert target.exists(), target
        assert not anchor or anchor in anchors(target), f"{target.name}#{anchor}"


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) <= {target for target, _ in links(PAGES[0])}


def test_the_files_that_the_docs_name_exist():
    named = re.compile(r"(?<![\w/])(?:sslsdata|scripts|benchmarks|tools|pipelines|tests)/[a-z0-9_/-]+\.\w+")
    for file in [*PAGES, *PIPELINES]:
        assert [name for name in named.findall(read(file)) if not (ROOT / name).exists()] == [], file.name


def test_the_pages_that_the_code_names_exist():
    code = [path for folder in ("sslsdata", "scripts", "benchmarks", "tools") for path in (ROOT / folder).rglob("*.py")]
    named = {name for file in [*code, *PIPELINES] for name in re.findall(r"\bdocs/[\w-]+\.md", read(file))}
    assert named
    assert named <= {f"docs/{page.name}" for page in PAGES}


def test_documented_commands_and_their_options_exist():
    examples = [*(block for page in PAGES for block in FENCED.findall(read(page))), *map(read, PIPELINES)]
    in_examples = re.compile(r"(?:^|^#  +|&& |/bin/)sslsdata ([^\n&#]+)", re.MULTILINE)
    calls = [call for example in examples for call in in_examples.findall(example)]
    calls += [call for page in PAGES for call in re.findall(r"`sslsdata ([a-z][^`]*)`", read(page))]
    assert len(calls) > 50
    context = click.Context(main)
    for name, *words in map(shlex.split, calls):
        command = main.get_command(context, name)
        assert command, name
        known = {
            flag for parameter in command.get_params(context) for flag in parameter.opts + parameter.secondary_opts
        }
        assert {word for word in words if word.startswith("-")} <= known, name
