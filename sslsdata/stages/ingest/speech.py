"""With --speech, videos are transcribed as the corpus is read, since those without captions get their text that way."""

from collections.abc import Sequence
from dataclasses import replace

from sslsdata.corpora.corpus import Corpus
from sslsdata.corpora.options import BuildOptions
from sslsdata.outcome import counted
from sslsdata.records import FROM_SPEECH, Rejection
from sslsdata.runner.workers import Workers
from sslsdata.speech.transcripts import Transcripts
from sslsdata.speech.words import sentences_of
from sslsdata.store.workspace import Workspace


def with_speech(workspace: Workspace | None, corpus: Corpus, options: BuildOptions, workers: Workers | None) -> Corpus:
    """`corpus` has the uncaptioned videos too. Without `workers`, only stored transcripts are used."""
    if not workspace or not (transcripts := Transcripts.asked_for(workspace, options)):
        return corpus
    computed = transcripts.compute(corpus.pieces, workers) if workers else {}
    pieces, rejected, silent, written = [], list(corpus.rejected), [], []
    for piece in corpus.pieces:
        if failure := computed.get(piece.video):
            rejected.append(Rejection(piece.video, None, f"its sound could not be transcribed: {failure.reason}"))
        words = transcripts.words(piece)
        if not piece.sentences and (sentences := sentences_of(words)):
            pieces.append(replace(piece, sentences=sentences, caption_kind=FROM_SPEECH))
            written.append(piece.video)
        elif piece.sentences or options.uncaptioned:
            pieces.append(piece)
            silent += [] if words or failure else [piece.video]
        elif not failure:
            rejected.append(Rejection(piece.video, None, "no captions were found for it, and no speech was heard"))
    notes = (
        f"This run transcribed {counted(list(computed.values()).count(None), 'video')} with {transcripts.model}.",
        *_about(written, "There are no captions for {}, so the text is what was heard. It may have errors."),
        *_about(silent, "No speech was heard in {}, so --speech changes nothing there."),
    )
    return replace(corpus, pieces=tuple(pieces), rejected=tuple(rejected), notes=corpus.notes + notes)


def _about(videos: Sequence[str], sentence: str) -> list[str]:
    others = f" and {counted(len(videos) - 1, 'other')}" if len(videos) > 1 else ""
    return [sentence.format(videos[0] + others)] if videos else []
