from dataclasses import replace

import numpy as np
import pytest

from sslsdata.alignment.labels import LabelScheme
from sslsdata.alignment.prior import Prior
from sslsdata.models.checkpoints import Checkpoint, EvidenceWeights
from sslsdata.models.scoring import observe, weigh
from sslsdata.records import Clip, FeatureSpec, Piece, Sentence, Span
from tests.models.test_networks import network_of, piece


def checkpoint_of(model, window_frames, **changes):
    features = FeatureSpec("imported", 5, 1, 0.0)
    network = network_of(model, layers=2, **changes)
    return Checkpoint(
        network=network,
        features=features,
        text_model="bert",
        label_scheme=LabelScheme(),
        prior=Prior(),
        window_frames=window_frames,
    )


def evidence_of(checkpoint, frames, sentences):
    features, tokens = piece(frames, *[4] * sentences)
    own = Piece(
        "a", "a", "test", (Clip("a", Span(0, frames)),), tuple(Sentence("some words", n) for n in range(sentences))
    )
    return weigh(observe(checkpoint, own, features, tokens), checkpoint.weights)


def test_windows_leave_no_seams():
    checkpoint = checkpoint_of("tcn", 200)
    windowed, whole = evidence_of(checkpoint, 1001, 9), evidence_of(replace(checkpoint, window_frames=2000), 1001, 9)
    for name in ("start", "end", "pause", "boundary"):
        assert getattr(windowed, name) == pytest.approx(getattr(whole, name), abs=1e-4)
    assert windowed.content[0][1].step_vectors == pytest.approx(whole.content[0][1].step_vectors, abs=1e-4)


def test_each_window_of_a_long_video_reads_only_its_own_sentences():
    checkpoint, seen = replace(checkpoint_of("signbd", 400), weights=EvidenceWeights(0, 0, 0, 0)), []
    checkpoint.network.register_forward_pre_hook(lambda _, batch: seen.append(batch[0]))
    evidence_of(checkpoint, 3000, 40)
    counts = [batch.text.sentences[0] for batch in seen if batch.text]
    assert sum(counts) > 40
    assert max(counts) < 15
    assert max(batch.steps.shape[1] for batch in seen) < 150


@pytest.mark.parametrize("edge_head", [True, False])
@pytest.mark.parametrize(("frames", "sentences", "window_frames"), [(1, 0, 50), (5, 1, 3), (333, 0, 50), (333, 3, 50)])
def test_any_length_gets_a_score_for_each_step(frames, sentences, window_frames, edge_head):
    evidence = evidence_of(checkpoint_of("signbd", window_frames, edge_head=edge_head), frames, sentences)
    assert len(evidence.boundary) == len(evidence.start) - 1 == len(evidence.end) - 1 == -(-frames // 4)
    assert np.isfinite([evidence.start, evidence.end]).all()
    assert (not evidence.content) == (sentences == 0)
