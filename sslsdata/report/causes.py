"""Why sentences were left out, by cause, and what to do about each."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sslsdata.corrections.log import Unapplied
from sslsdata.records import Rejection
from sslsdata.store.rejected import GONE, IN_REVIEW, group_rejections

_PLACE_IT = "If it is signed, find it under Review and place it."
# A pattern of reasons, the cause and its remedy. The first that fits holds.
_CAUSES = (
    (IN_REVIEW, "Rejected in review", "To restore one, find it under Review, press Delete, and import the saved file."),
    (
        "confidence .* is below",
        "Less sure than --min-confidence",
        "Cut again with a lower --min-confidence, or accept the good ones under Review, Without a pair.",
    ),
    ("no room:", "Crowded out by a corrected neighbour", "Under Review, place it or clear its neighbour's decision."),
    ("unsigned:", "No signing was found for the caption", _PLACE_IT),
    ("no signer:", "The picture is still, black or frozen", f"If the crop misses the signer, set --crop. {_PLACE_IT}"),
    ("a sound tag", "A sound tag, not a sentence", "Nothing needs doing."),
    (GONE, "The video has gone", "Put it back and cut again, or run “sslsdata clean” to forget it."),
    (
        "the cue (starts|ends|lies)",
        "The caption's time is outside the video",
        "Check that the video is whole and that these are its captions. --ignore-cue-times cuts without the times.",
    ),
    (
        "more sentences than can fit",
        "More text than the video can hold",
        "The captions probably belong to another video, or to a longer one.",
    ),
    (
        "no captions|it has no captions",
        "No captions were found",
        "Put a caption file of the same name beside the video, or name it with --captions. See also --language.",
    ),
    (
        "no video (named|for)|.* no video named ",
        "Captions without a video",
        "Add the video, or give the caption file the video's name.",
    ),
    (
        "the video (is|file is|holds no)|the file has no picture|.* is an unfinished download",
        "The video is damaged or incomplete",
        "Get a whole copy, or mend it as its reason says, and cut again.",
    ),
    ("SegOpt found", "SegOpt's segments do not fit the sentences", "Cut with --decoder align."),
    ("its worker died", "A worker died", "Cut again, with fewer --workers if memory ran out."),
)
_OTHER_REMEDIES = {
    True: "Mend the file that the reason names, and cut again. Only what has changed is done again.",
    False: "If these are wanted, change their captions and cut again.",
}
_LATER_TITLES = {"extract-features": "Videos that lack features", "tokenize-signs": "Videos that lack sign tokens"}


def describe_causes(rejections: Iterable[Rejection]) -> list[dict[str, Any]]:
    """Failures first, and then the most common."""
    known, others = defaultdict(list), []
    for row in rejections:
        cause = next((cause for cause in _CAUSES if re.match(cause[0], row.reason)), None)
        known[row.failed, *cause[1:]].append(row) if cause else others.append(row)
    groups = [(title, remedy, rows) for (_, title, remedy), rows in known.items()]
    for rows in group_rejections(others):
        like = " (and the like)" * any(row.reason != rows[0].reason for row in rows)
        groups.append((rows[0].reason + like, _OTHER_REMEDIES[rows[0].failed], rows))
    groups.sort(key=lambda group: (not group[2][0].failed, -len(group[2])))
    return [_group("failed" if rows[0].failed else "left out", title, remedy, rows) for title, remedy, rows in groups]


def describe_troubles(later: Mapping[str, Sequence[Rejection]], unapplied: Sequence[Unapplied]) -> list[dict[str, Any]]:
    """What is amiss, though it cost no pair. `later` holds the failures of commands that follow the cut."""

    def waiting(*, is_disputed: bool) -> list[Rejection]:
        chosen = (each for each in unapplied if each.is_disputed == is_disputed)
        return [Rejection(each.correction.video, each.correction.text, each.reason) for each in chosen]

    groups = [
        _group(
            "corrections",
            "Sentences that reviewers disagree on",
            "No decision on them is in force. Settle them under Review, Disagreements.",
            waiting(is_disputed=True),
        ),
        _group(
            "corrections",
            "Corrections that are kept, but not in force",
            "They apply as soon as they fit. Or decide those sentences again.",
            waiting(is_disputed=False),
        ),
        *(
            _group(stage, _LATER_TITLES[stage], f"Their pairs are not affected. Run “sslsdata {stage}” again.", rows)
            for stage, rows in later.items()
        ),
    ]
    return [group for group in groups if group["rows"]]


def _group(label: str, title: str, remedy: str, rows: Sequence[Rejection]) -> dict[str, Any]:
    return {"label": label, "title": title, "remedy": remedy, "rows": [(r.video, r.text, r.reason) for r in rows]}
