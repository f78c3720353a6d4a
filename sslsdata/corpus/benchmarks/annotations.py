"""A row of a public corpus's table, whichever corpus it is from."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from sslsdata.corpus.captions.tables import FORMULA_ERRORS
from sslsdata.errors import Cause, UsageError
from sslsdata.records import Rejection, Sentence, Span


@dataclass(frozen=True, slots=True)
class Annotation:
    """`recording` names the row's video. `place` is its table and line, and `fault` why it cannot be used."""

    id: str
    recording: str
    text: str
    place: str
    official_split: str | None
    span: Span | None = None
    signer: str | None = None
    gloss: str | None = None
    fault: str | None = None

    def sentence(self, index: int, label: Span | None) -> Sentence:
        return Sentence(
            self.text,
            index,
            id=self.id,
            label=label,
            official_split=self.official_split,
            signer=self.signer,
            gloss=self.gloss,
        )

    def rejection(self, reason: str, *, failed: bool, code: Cause = Cause.BAD_ROW) -> Rejection:
        return Rejection(self.recording, self.text, f"{reason} ({self.place})", failed, code)


def restored_name(cell: str) -> str:
    """A name without the mark that a spreadsheet puts before a leading "-". Empty where it lost the name."""
    return "" if cell.startswith(FORMULA_ERRORS) else cell.lstrip("='")


def lost_cell(column: str, cell: str) -> str:
    return (
        f"{column} is {cell!r}, which is not a name of this corpus. Spreadsheets destroy cells that start with '-' "
        "unless the column is imported as text, so take the table from the download again"
    )


def usable(annotations: Sequence[Annotation], rejected: list[Rejection]) -> list[Annotation]:
    """The sound rows, once each. The others are added to `rejected`."""
    if not annotations:
        raise UsageError("The corpus's tables have a header and no rows. Take them from the download again")
    sound: dict[str, Annotation] = {}
    for annotation in annotations:
        if not annotation.text:
            rejected.append(annotation.rejection("the row has no sentence", failed=False))
        elif annotation.fault:
            rejected.append(annotation.rejection(annotation.fault, failed=True))
        elif annotation.text.startswith(FORMULA_ERRORS):
            rejected.append(annotation.rejection("a spreadsheet took the sentence for a formula", failed=True))
        elif (first := sound.get(annotation.id)) is None:
            sound[annotation.id] = annotation
        elif replace(annotation, place=first.place) == first:
            rejected.append(annotation.rejection(f"the row repeats {first.place}", failed=False))
        else:
            rejected.append(annotation.rejection(f"{first.place} has the same name and other content", failed=True))
    return list(sound.values())


def by_recording(rows: Iterable[Annotation]) -> dict[str, list[Annotation]]:
    recordings = defaultdict(list)
    for row in rows:
        recordings[row.recording].append(row)
    return dict(sorted(recordings.items()))


def unlabelled_spans(rows: Sequence[Annotation], sound: Sequence[Annotation]) -> dict[str, list[Span]]:
    """By recording, where there is signing whose row has times but cannot be used."""
    sound_ids = {row.id for row in sound}
    dropped = by_recording(row for row in rows if row.id not in sound_ids)
    return defaultdict(list, {name: [row.span for row in lost if row.span] for name, lost in dropped.items()})


def refuse_official_splits(splits: str | None, title: str, recording: str) -> None:
    if splits == "official":
        raise UsageError(
            f"The official splits of {title} are by sentence: one {recording} has sentences in train, dev and test, "
            "so a piece belongs to none of them. Leave --splits out. Exports use each sentence's official split"
        )
