"""Tells a user whose videos have sound that --speech may help."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from sslsdata.corpora.folder.files import is_video
from sslsdata.records import Rejection
from sslsdata.speech.transcripts import is_audible
from sslsdata.store.pieces import read_pieces
from sslsdata.store.verdicts import VerdictRow
from sslsdata.store.workspace import Workspace
from sslsdata.video.sound import has_sound

# One example is enough, and a corpus without sound should not have every file opened on each run.
_MOST_FILES_OPENED = 50


def suggest_speech(workspace: Workspace, verdicts: Sequence[VerdictRow], rejected: Sequence[Rejection]) -> list[str]:
    corpus = workspace.record.corpus
    if not corpus or corpus.corpus != "folder" or corpus.speech:
        return []
    doubted = {row.piece_id for row in verdicts if not row.is_borne_out and row.verdict != "no signer"}
    for piece in read_pieces(workspace):
        if (piece.piece_id in doubted or not piece.sentences) and is_audible(workspace, piece.clips[0]):
            gain = "times its sentences by when they were spoken" if piece.sentences else "takes its text from that"
            return [f"  {piece.video} has sound. If the signer interprets speech, --speech {gain}."]
    for name in [row.video for row in rejected if row.reason.startswith("no captions")][:_MOST_FILES_OPENED]:
        if any(map(has_sound, _files_of(name, corpus.root))):
            return [f"  {name} has sound. If the signer interprets speech, --speech takes its text from that."]
    return []


def _files_of(video: str, root: Path) -> Iterator[Path]:
    if not root.is_dir():
        yield root
    elif (stem := root / video).parent.is_dir():
        yield from (path for path in stem.parent.iterdir() if path.stem == stem.name and is_video(path.name))
