"""`probe-translation`: trains with the added pairs and without them, and scores both models."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from sslsdata.commands import Step
from sslsdata.research.options import ProbeOptions
from sslsdata.runner.workers import ProcessOptions

OPTIONS = (ProbeOptions, ProcessOptions)
HELP = """\
It learns from the train pairs that `export` would write, and is scored on all of test, whatever the filters.
With --add it is trained with and without the new pairs. A run that was stopped goes on when the same command is
given again. See docs/research.md."""


def prepare(given: Mapping[str, Any]) -> Step:
    options, workers = ProbeOptions.of(given), ProcessOptions.of(given).chosen()
    from sslsdata.research.probe import probe_translation

    return Step(partial(probe_translation, options=options, workers=workers))
