import json
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import pytest

from sslsdata.scorers import motion as builtin

SCRIPT = Path(__file__).resolve().parents[2] / "scripts/fit_builtin.py"


def test_the_digest_follows_the_parameters_and_not_the_figures(monkeypatch):
    digest, fitted = builtin.builtin_digest(), builtin._fitted()
    monkeypatch.setattr(builtin, "_fitted", lambda: fitted | {"accuracy": {}})
    assert builtin.builtin_digest() == digest
    monkeypatch.setattr(builtin, "_fitted", lambda: fitted | {"weights": fitted["weights"] | {"end": [0.0, 0.0]}})
    assert builtin.builtin_digest() != digest


def test_the_script_reproduces_the_shipped_parameters_and_figures(shared, tmp_path):
    out = tmp_path / "builtin.json"
    command = [sys.executable, SCRIPT, shared / "data", "--out", out, "--resamples", "2"]
    subprocess.run(command, check=True, capture_output=True)
    fitted = json.loads(out.read_text(encoding="utf-8"))
    for name, values in asdict(builtin.builtin_weights()).items():
        assert fitted["weights"][name] == pytest.approx(values, rel=0.05, abs=0.01)
    for name, values in asdict(builtin.builtin_prior()).items():
        assert fitted["prior"][name] == pytest.approx(values, rel=0.02, abs=0.1 if name == "calibration" else 1e-4)
    for setting, least in [("without_cues", 0.56), ("with_cues", 0.69), ("phoenix", 0.757), ("speech_times", 0.55)]:
        measured = fitted["accuracy"][setting]
        assert measured == pytest.approx(asdict(builtin.measured_accuracy()[setting]), rel=0.03)
        assert measured["mean_iou"] >= least
