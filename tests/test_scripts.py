"""The scripts give the parameters that are shipped."""

import json
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import pytest

from sslsdata.alignment.prior import default_prior
from sslsdata.scorers.motion import fitted_weights

SCRIPTS = Path(__file__).resolve().parents[1] / "scripts"


def fitted(script, *arguments, out):
    subprocess.run([sys.executable, SCRIPTS / script, *arguments, out], check=True)
    return json.loads(out.read_text(encoding="utf-8"))


def test_the_prior(shared, tmp_path):
    found = fitted("fit_prior.py", shared / "data", out=tmp_path / "prior.json")
    for name, values in asdict(default_prior()).items():
        assert found[name] == pytest.approx(values, rel=0.02, abs=0.1 if name == "calibration" else 1e-4)


def test_the_weights_of_motion(shared, tmp_path):
    for name, values in fitted("fit_scorers.py", "motion", shared / "data", out=tmp_path / "motion.json").items():
        assert values == pytest.approx(getattr(fitted_weights("motion"), name), rel=0.05, abs=0.01)
