"""Options that say what a corpus is, shared by `build-benchmark` and `segment-corpus`. Unset ones are None."""

from typing import Any

import click

from sslsdata.cli.common import PATH, combined

corpus_options = combined(
    click.option("--captions", type=PATH, help="A folder of captions, or one table.  [default: beside the videos]"),
    click.option("--language", metavar="CODE", help="Where there are several, take NAME.CODE.vtt and the like."),
    click.option("--caption-format", metavar="SUFFIX", help="Where there are several, take this kind, such as srt."),
    click.option("--tier", metavar="NAME", help="The tier of ELAN files that holds the sentences. * is a wildcard."),
    click.option("--encoding", metavar="NAME", help="The code page of captions that are not Unicode or Western."),
    click.option("--keep-cues/--no-keep-cues", default=None, help="Keep each cue as a unit, instead of regrouping."),
    click.option("--uncaptioned/--no-uncaptioned", default=None, help="Also cut videos that have no captions."),
    click.option(
        "--crop", metavar="auto|none|X,Y,W,H", help="Find the signer, or give a box in fractions of the picture."
    ),
)


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
