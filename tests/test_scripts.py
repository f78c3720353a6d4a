"""The scripts give the parameters that are shipped."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from sslsdata.alignment.prior import fitted_parameters
from sslsdata.scorers.motion import fitted_weights

SCRIPTS = Path(__file__).resolve().parents[1] / "scripts"


def fitted(script, *arguments, out):
    subprocess.run([sys.executable, SCRIPTS / script, *arguments, out], check=True)
    return json.loads(out.read_text(encoding="utf-8"))


def test_the_prior(shared, tmp_path):
    found, shipped = fitted("fit_prior.py", shared / "data", out=tmp_path / "prior.json"), fitted_parameters()
    lines = [
        (found["unconfirmed"], shipped["unconfirmed"]),
        (found["prior"].pop("calibration"), shipped["prior"]["calibration"]),
    ]
    for ours, theirs in lines:
        assert {name: ours[name] for name in theirs} == pytest.approx(theirs, abs=0.2)
    for name, values in found["prior"].items():
        assert values == pytest.approx(shipped["prior"][name], rel=0.02)


def test_the_weights_of_motion(shared, tmp_path):
    for name, values in fitted("fit_scorers.py", "motion", shared / "data", out=tmp_path / "motion.json").items():
        assert values == pytest.approx(getattr(fitted_weights("motion"), name), rel=0.05, abs=0.01)
