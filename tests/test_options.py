"""One declaration gives the flag, the checks and the key."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from sslsdata.cli import OptionsCommand
from sslsdata.commands import Step
from sslsdata.errors import UsageError
from sslsdata.messages import Outcome
from sslsdata.options import Options, describe_remembered, option
from sslsdata.store.keys import key_of


@dataclass(frozen=True, kw_only=True)
class Earlier(Options):
    seed: int = option(0, "Seeds.", least=0)
    loud: bool = option(True, "Talks.", keyed=False)


@dataclass(frozen=True, kw_only=True)
class Later(Earlier):
    best_share: float | None = option(None, "A share.", least=0, most=1)
    kinds: tuple[str, ...] = option((), "Kinds.", choices=("a", "b"), flag="kind")


def test_a_command_gets_only_what_was_given_and_its_help_has_the_rest():
    calls = []

    def prepare(given):
        calls.append(given)
        return Step(lambda workspace: Outcome(), locks=False)

    made = OptionsCommand("try", [Later], prepare, "Tries.")
    CliRunner().invoke(made, ["--best-share", "0", "--no-loud", "--kind", "b", "--kind", "a"])
    assert calls == [{"best_share": 0.0, "loud": False, "kinds": ("b", "a")}]
    assert "Seeds.  [default: 0; at least 0]" in CliRunner().invoke(made, ["--help"]).output


@pytest.mark.parametrize("value", [90, -0.1, float("nan"), True, "0.5", [0.5]])
def test_a_wrong_value_is_named_with_the_right_ones(value):
    with pytest.raises(UsageError, match=r"--best-share is .*, but must be a number, from 0 to 1"):
        Later(best_share=value)


def test_values_are_taken_as_python_gives_them():
    assert Later(seed=np.int64(3), best_share=np.float32(0.5), kinds="a") == Later(seed=3, best_share=0.5, kinds=["a"])


def test_a_key_changes_with_the_result_and_not_with_a_new_option_that_is_off():
    assert key_of("", Earlier()) == key_of("", Later()) == key_of("", Later(loud=False))
    assert len({key_of("", each) for each in (Later(), Later(seed=1), Later(best_share=0), Later(kinds="a"))}) == 4


@dataclass(frozen=True, kw_only=True)
class Lasting(Earlier):
    table: Path | None = option(None, "A table.", remembered=True)
    model: str | None = option(None, "A model.", remembered=True, may_be_path=True)
    lists: tuple[Path, ...] = option((), "Lists.", remembered=True, adds=True)
    kinds: tuple[str, ...] = option((), "Kinds.", choices=("a", "b"), remembered=True)
    slow: bool = option(False, "Takes its time.", remembered=True)


def test_remembered_options_hold_until_they_are_given_again(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m").touch()
    first = Lasting.following(None, {"seed": 1, "table": "t", "model": "m", "lists": "x", "kinds": "a", "slow": True})
    assert (first.table, first.model) == (tmp_path / "t", str(tmp_path / "m"))
    monkeypatch.chdir(tmp_path.parent)
    assert Lasting.following(first, {}) == replace(first, seed=0)
    second = Lasting.following(first, {"model": "hub/id", "lists": ["y"], "kinds": ["b"]})
    assert (second.model, second.lists, second.kinds) == ("hub/id", (tmp_path / "x", tmp_path.parent / "y"), ("b",))
    cleared = Lasting.following(second, dict.fromkeys(("table", "model", "lists", "kinds"), "none") | {"slow": False})
    assert cleared == Lasting()
    assert describe_remembered(cleared, Lasting(seed=1, slow=True)) == ("Remembered options: --slow",)
    said = CliRunner().invoke(OptionsCommand("try", [Lasting], print, "Tries."), ["--help"]).output
    assert "A table.  [remembered]" in said and "--no-slow" in said and "at least 0]" in said
