"""One declaration gives the flag, the checks and the key."""

from dataclasses import dataclass

import numpy as np
import pytest
from click.testing import CliRunner

from sslsdata.cli import OptionsCommand
from sslsdata.commands import Step
from sslsdata.errors import UsageError
from sslsdata.messages import Outcome
from sslsdata.options import Options, option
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
