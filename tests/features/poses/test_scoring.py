import numpy as np
import pytest

from sslsdata.alignment.placement import proportional_spans
from sslsdata.features.landmarks import FACE, LEFT_HAND, RIGHT_HAND
from sslsdata.features.pose import pose_features
from sslsdata.records import Span
from sslsdata.scorers.motion import fitted_weights
from sslsdata.scorers.poses import pose_evidence
from sslsdata.store.workspace import Workspace
from tests.features.poses.figures import figure, save_holistic
from tests.running import add_video, cut, rows, sslsdata, write_lines

HANDS = slice(LEFT_HAND.start, RIGHT_HAND.stop)
SIGNING = [(30, 230), (260, 400), (430, 560), (590, 690)]
TEXTS = [f"{word} is a sentence of the usual length." for word in ("One", "Two", "Six", "Ten")]


def evidence_of(landmarks):
    return pose_evidence(pose_features(landmarks[::2], 2), len(landmarks), fitted_weights("poses"))


def test_it_is_still_where_nobody_or_no_hand_is_seen_for_two_seconds():
    landmarks = figure(1000)
    landmarks[100:120] = landmarks[200:300] = landmarks[400:430, HANDS] = landmarks[500:600, HANDS] = 0
    landmarks[700:900, LEFT_HAND] = 0
    landmarks[550, HANDS] = figure(1)[0, HANDS]
    assert np.flatnonzero(evidence_of(landmarks).still).tolist() == [*range(100, 150), *range(250, 300)]


@pytest.mark.parametrize("frames", [1, 3, 40])
@pytest.mark.parametrize("lost", [slice(0), FACE, HANDS, slice(None)])
def test_short_and_partial_poses_give_finite_evidence(frames, lost):
    landmarks = figure(frames)
    landmarks[:, lost] = 0
    evidence = evidence_of(landmarks)
    assert all(np.isfinite(each).all() for each in (evidence.start, evidence.end, evidence.pause, evidence.boundary))
    assert evidence.still.all() == (lost in (HANDS, slice(None)))


def test_evidence_does_not_depend_on_place_size_or_the_dominant_hand():
    landmarks = figure(700, SIGNING)
    moved = landmarks.copy()
    moved[..., :2] = moved[..., :2] * (-0.3, 0.3) + 900
    np.testing.assert_allclose(evidence_of(moved).start, evidence_of(landmarks).start, atol=0.02)


def mean_iou(spans):
    return np.mean([span.iou(Span(*true)) for span, true in zip(spans, SIGNING, strict=True)])


def imported(folder, landmarks):
    save_holistic(folder / "in/talk.pose", landmarks)
    sslsdata("build-benchmark", "folder", folder / "in", "--features", folder / "in", "-w", folder / "work")
    return folder / "work"


def test_imported_poses_are_used_unasked_and_find_the_sentences(tmp_path):
    (tmp_path / "in").mkdir()
    write_lines(tmp_path / "in", "talk", TEXTS)
    work = imported(tmp_path, figure(700, SIGNING))
    assert "pose scorer" in cut(None, work)
    found = [Span.from_seconds(row["start"], row["end"]) for row in rows(work)]
    assert mean_iou(found) > mean_iou(proportional_spans(TEXTS, 700)) + 0.15
    assert "pose scorer" not in cut(None, work, "--no-poses")


def test_a_caption_at_which_no_hand_is_seen_is_rejected(tmp_path):
    (tmp_path / "in").mkdir()
    table = "".join(f"{a / 25}\t{b / 25}\t{text}\n" for (a, b), text in zip(SIGNING, TEXTS, strict=True))
    (tmp_path / "in/talk.tsv").write_text("start\tend\ttext\n" + table)
    landmarks = figure(700, SIGNING)
    landmarks[410:580, HANDS] = 0
    cut(None, work := imported(tmp_path, landmarks))
    assert [(row["text"], row["reason"][:9]) for row in rows(work, "rejected")] == [(TEXTS[2], "no signer")]


def test_a_moving_picture_of_nobody_gives_no_pair_and_training_keeps_its_features(tmp_path, needs_networks):
    add_video(tmp_path / "in", "card", frames=60)
    cut(tmp_path / "in", work := tmp_path / "work", "--no-clips")
    assert rows(work)
    sslsdata("extract-features", "-w", work, "--backbone", "motion", "--workers", 1)
    assert "No signer: card" in cut(tmp_path / "in", work, "--poses")
    assert not rows(work) and len(rows(work, "rejected")) == 3
    assert Workspace.at(work).record.features.backbone == "motion"


def test_poses_need_a_decoder_that_reads_scores(tmp_path):
    assert "cannot use --poses" in cut(tmp_path, tmp_path / "work", "--poses", "--decoder", "cues", status=2)
