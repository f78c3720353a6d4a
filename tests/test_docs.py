"""The links, paths, commands, options and columns that the manual names exist, and its reference is current."""

import re
import runpy
import shlex
from contextlib import suppress
from dataclasses import fields
from pathlib import Path

import click
import pytest

import sslsdata
from sslsdata.cli import main
from sslsdata.errors import Cause
from sslsdata.records import Pair, Rejection
from sslsdata.store.pairs import FoundWord, VerdictRow

ROOT = Path(__file__).parents[1]
README, CHANGELOG = ROOT / "README.md", ROOT / "CHANGELOG.md"
PAGES = [README, CHANGELOG, *sorted((ROOT / "docs").glob("*.md"))]
PIPELINES = sorted((ROOT / "pipelines").glob("*.toml"))
FENCED = re.compile(r"^```.*?^```", re.DOTALL | re.MULTILINE)
FLAG = re.compile(r"(?<![\w-])--[a-z]+(?:-[a-z]+)*(?![\w-])")
YT_DLP_FLAGS = {"--download-sections", "--split-chapters"}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def read(path):
    return path.read_text(encoding="utf-8")


def anchors(page):
    headings = re.findall(r"^#+ (.+)", FENCED.sub("", read(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each link within the project."""
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", read(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def quoted(page):
    """Each piece of code within the page's sentences."""
    return re.findall(r"`([^`]+)`", FENCED.sub("", read(page)))


def example_lines(text):
    lines = (line.strip().removeprefix("#  ") for line in text.replace("\\\n", " ").splitlines())
    return [call.strip().removeprefix(".venv/bin/") for line in lines for call in line.split("&&")]


def calls(page):
    """The words of each line of an example and of each quotation."""
    examples = read(page) if page in PIPELINES else "\n".join(FENCED.findall(read(page)))
    lines = example_lines(examples) + ([] if page in PIPELINES else quoted(page))
    return [shlex.split(line, comments=True) for line in lines if line.startswith(("sslsdata ", "python "))]


@pytest.fixture(scope="module")
def commands():
    context = click.Context(main)
    return {name: main.get_command(context, name) for name in main.list_commands(context)}


def flags_of(command):
    return {flag for each in command.get_params(click.Context(command)) for flag in each.opts + each.secondary_opts}


@each_page
def test_links_resolve(page):
    dead = [
        f"{target.name}#{anchor}"
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert dead == []


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) <= {target for target, _ in links(README)}


def test_the_files_that_the_docs_name_exist():
    named = re.compile(r"(?<![\w/])(?:sslsdata|scripts|benchmarks|tools|pipelines|tests)/[a-z0-9_/-]+\.\w+")
    for file in [*PAGES, *PIPELINES]:
        assert [name for name in named.findall(read(file)) if not (ROOT / name).exists()] == [], file.name


def test_the_pages_that_the_code_names_exist():
    code = [path for folder in ("sslsdata", "scripts", "benchmarks", "tools") for path in (ROOT / folder).rglob("*.py")]
    named = {name for file in [*code, *PIPELINES] for name in re.findall(r"\bdocs/[\w-]+\.md", read(file))}
    assert named
    assert named <= {f"docs/{page.name}" for page in PAGES}


def test_the_command_line_accepts_every_example(commands):
    found = [words[1:] for page in [*PAGES, *PIPELINES] for words in calls(page) if words[0] == "sslsdata"]
    assert len(found) > 50
    for name, *words in (words for words in found if words[0] != "COMMAND"):
        # A sentence may name a command without its arguments.
        with suppress(click.MissingParameter):
            commands[name].make_context(name, words)


@each_page
def test_the_options_in_sentences_exist(page, commands):
    known = YT_DLP_FLAGS.union(*map(flags_of, commands.values()))
    known |= {"--plain-poses"} if page == CHANGELOG else set()
    for words in (words for words in calls(page) if words[0] == "python"):
        own = set(FLAG.findall(read(ROOT / words[1])))
        assert set(FLAG.findall(" ".join(words))) <= own, words
        known |= own
    for text in quoted(page):
        first, flags = text.split()[0], set(FLAG.findall(text))
        assert flags <= (flags_of(commands[first]) if first in commands else known), text


def test_the_reference_of_commands_is_current():
    script = runpy.run_path(ROOT / "scripts/write_reference.py")
    assert read(script["PAGE"]) == script["reference"](), "Run scripts/write_reference.py."


def test_the_reference_has_every_column_code_and_function():
    columns = {each.name for table in (Pair, Rejection, VerdictRow, FoundWord) for each in fields(table)}
    assert columns | {code.value for code in Cause} <= set(quoted(ROOT / "docs/files.md"))
    public = {name for name in dir(sslsdata) if name not in vars(sslsdata)}
    assert "align" in public
    assert public <= {text.partition("(")[0] for text in quoted(ROOT / "docs/api.md")}


def test_the_example_of_align_runs():
    (example,) = [code for code in FENCED.findall(read(ROOT / "docs/api.md")) if "sslsdata.align" in code]
    exec(example.strip("`").removeprefix("python"), names := {})
    assert names["spans"].start.is_monotonic_increasing
    assert names["spans"].confidence.between(0, 1).all()
