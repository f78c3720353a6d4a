"""A fault of ours leaves its traceback in the workspace."""

from click.testing import CliRunner

from sslsdata.cli import main
from tests.running import add_video, rows


def cut_with_fault(folder, monkeypatch, function):
    def fault(*arguments, **keywords):
        raise ZeroDivisionError("the fault")

    monkeypatch.setattr(function, fault)
    add_video(folder / "videos", "a")
    result = CliRunner().invoke(main, ["segment-corpus", str(folder / "videos"), "-w", str(folder / "work")])
    log = folder / "work/sslsdata-errors.log"
    assert result.exit_code == 1
    assert "unexpected ZeroDivisionError: the fault" in result.output
    assert str(log) in result.output
    assert "in fault" in log.read_text()
    assert "in fault" not in result.output


def test_in_a_command(tmp_path, monkeypatch):
    cut_with_fault(tmp_path, monkeypatch, "sslsdata.review.report.render_page")


def test_in_one_videos_task(tmp_path, monkeypatch):
    cut_with_fault(tmp_path, monkeypatch, "sslsdata.corpus.measure.load_timeline")
    assert ["sslsdata-errors.log" in row["reason"] for row in rows(tmp_path / "work", "rejected")] == [True] * 3
