"""What pyproject.toml declares is enough, and agrees with the other files of a release."""

import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]


def name_of(requirement):
    return re.match(r"[\w-]+", requirement)[0].lower().replace("_", "-")


def test_the_commands_and_the_api_load_without_the_extras():
    extras = {
        name_of(each) for extra, own in PROJECT["optional-dependencies"].items() if extra != "dev" for each in own
    }
    extras.remove("sslsdata")
    absent = [module for module, owners in packages_distributions().items() if extras & set(map(name_of, owners))]
    assert "torch" in absent
    code = f"""
import sys
class Absent:
    def find_spec(name, *_):
        if name in {absent}:
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Absent)
import sslsdata.api, sslsdata.arrays
from sslsdata.commands import SUMMARIES, load_command
list(map(load_command, SUMMARIES))
"""
    subprocess.run([sys.executable, "-c", code], check=True, cwd=ROOT)


def test_the_citation_and_the_changelog_have_this_version():
    assert yaml.safe_load((ROOT / "CITATION.cff").read_text(encoding="utf-8"))["version"] == PROJECT["version"]
    assert f"\n## {PROJECT['version']}\n" in (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")
