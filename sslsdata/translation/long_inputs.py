"""Table 7 of the SignBD paper: what a translator loses when its videos hold four sentences and not one."""

from collections.abc import Sequence

from sslsdata.outcome import Outcome, markdown_table
from sslsdata.records import SPLITS, Piece, Span
from sslsdata.store.features import current_features
from sslsdata.store.pieces import read_pieces
from sslsdata.store.workspace import Workspace
from sslsdata.translation.course import Course, train_translator
from sslsdata.translation.options import TranslatorOptions
from sslsdata.translation.scores import TITLES, score_shuffled, score_translations
from sslsdata.translation.summary import TOO_FEW, are_too_few
from sslsdata.translation.text import plain_words
from sslsdata.translation.utterances import Utterance, even_edges, utterance_of

RUN_SENTENCES = 4
_TITLE = "Table 7: translating single sentences and runs of four (test split)"


def compare_long_inputs(workspace: Workspace, options: TranslatorOptions) -> Outcome:
    """All rows hold the same sentences, at their true times.

    The splits are the workspace's, since a corpus's official ones part neighbouring sentences.
    """
    singles, runs = (read_runs(workspace, read_pieces(workspace), size) for size in (1, RUN_SENTENCES))
    if not (runs["train"] and runs["test"]):
        return Outcome((f"{_TITLE} needs {RUN_SENTENCES} labelled sentences in a row, in train and in test.", ""))
    first = train_translator(Course(workspace, singles["train"], singles["dev"], options).within_reason())
    second = train_translator(Course(workspace, runs["train"], runs["dev"], options).within_reason())
    rows = []
    for name, model, test in (
        ("single sentences", first, singles["test"]),
        ("runs of four, the same model", first, runs["test"]),
        ("runs of four, trained again", second, runs["test"]),
    ):
        translations, references = model.translate(test), [each.text for each in test]
        scores = [
            *score_translations(translations, references).values(),
            score_shuffled(translations, references)["bleu"],
        ]
        rows.append([name, *(f"{score:.1f}" for score in scores)])
    are_few = are_too_few(len(singles["train"]), len(singles["test"]))
    lines = [_TITLE, "", *markdown_table(["", *TITLES.values(), "shuffled BLEU-4"], rows), "", *[TOO_FEW, ""] * are_few]
    return Outcome(tuple(lines), computed={"translators": first.is_new + second.is_new})


def read_runs(workspace: Workspace, pieces: Sequence[Piece], size: int) -> dict[str, list[Utterance]]:
    """By split, the sentences that fill a run, `size` at a time."""
    store, found = current_features(workspace), {split: list[Utterance]() for split in SPLITS}
    stored = store.entries(pieces)
    for piece in pieces:
        if not (features := stored.get(piece.piece_id)):
            continue
        for first in range(0, len(piece.sentences) - RUN_SENTENCES + 1, RUN_SENTENCES):
            run = piece.sentences[first : first + RUN_SENTENCES]
            labels = [each.label for each in run if each.label and plain_words(each.text)]
            for at in range(0, RUN_SENTENCES, size) if len(labels) == RUN_SENTENCES else ():
                span = Span(
                    min(each.start for each in labels[at : at + size]), max(each.end for each in labels[at : at + size])
                )
                text, name = " ".join(each.text for each in run[at : at + size]), f"{piece.piece_id}/{first + at}"
                found[piece.split].append(utterance_of(name, text, features, store.spec, even_edges(span, store.spec)))
    return found
