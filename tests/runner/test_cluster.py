"""How Ray is started, seen by a stand-in. The tests of extract-features run real clusters."""

import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from sslsdata.errors import UsageError
from sslsdata.runner.cluster import connect
from tests.runner.sealed_ray import SETTINGS


def stand_in_for_ray(monkeypatch, init):
    monkeypatch.setitem(sys.modules, "ray", SimpleNamespace(init=init, is_initialized=lambda: False))


def test_a_local_cluster_contacts_nobody_and_leaves_the_environment_as_it_was(monkeypatch):
    seen = {}

    def init(address, **options):
        seen.update(os.environ, config=(Path.home() / "ray_bootstrap_config.yaml").read_text(), **options)

    stand_in_for_ray(monkeypatch, init)
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "1")
    before = dict(os.environ)
    connect("local")
    assert seen.items() >= {**SETTINGS, "config": "{}", "include_dashboard": False}.items()
    assert seen["HOME"] != str(Path.home())
    assert dict(os.environ) == before


def test_a_cluster_that_is_not_there_is_a_wrong_call(monkeypatch):
    def init(address, **options):
        raise ConnectionError("Could not find any running Ray instance.")

    stand_in_for_ray(monkeypatch, init)
    with pytest.raises(UsageError, match=r"(?s)Cannot join the Ray cluster at 'auto'.*--ray local"):
        connect("auto")
