"""Chooses among the captions of one video."""

from collections.abc import Callable, Sequence

from sslsdata.captions.automatic import is_automatic
from sslsdata.captions.languages import standard_tag
from sslsdata.captions.read import format_of
from sslsdata.corpora.folder.options import ChoiceOptions
from sslsdata.corpora.folder.sources import Source
from sslsdata.errors import BadFileError


def choose(sources: Sequence[Source], options: ChoiceOptions) -> Source:
    best = preferred(sources, options)
    if not best:
        found = ", ".join(f"{source.file_name} ({source.language})" for source in sources)
        raise BadFileError(f"no captions for --language {options.language}. Found {found}")
    if len(best) > 1:
        raise BadFileError(_describe_rivals(best))
    return best[0]


def preferred(sources: Sequence[Source], options: ChoiceOptions) -> list[Source]:
    """In any wanted language, captions that people wrote come first. Those without a tag come last."""
    wanted = [standard_tag(language) for language in options.languages]

    def rank(source: Source) -> int | None:
        """`en` takes that very tag, and then a variety such as `en-GB`."""
        tag = standard_tag(source.language)
        fitting = (at for at, language in enumerate(wanted) if f"{tag}-".startswith(language + "-"))
        return next((2 * at + (tag != wanted[at]) for at in fitting), None)

    best = [source for source in sources if not wanted or rank(source) is not None]
    best = best or [source for source in sources if not standard_tag(source.language)]
    best = _least(best, lambda source: bool(source.track and source.track.problem))
    best = _least(best, lambda source: bool(source.track and source.track.is_forced))
    best = _least(best, is_made_by_machine)
    best = _least(best, lambda source: rank(source) or 0)
    # YouTube translates its automatic captions into every language, and marks the original.
    best = _least(best, lambda source: not (source.language or "").endswith("-orig"))
    if len({source.language for source in best}) == 1:
        best = _least(best, lambda source: not (source.track and source.track.is_default))
    return best[:1] if best and best[0].track and best[0].track.problem else best


def is_made_by_machine(source: Source) -> bool:
    return "auto" in source.track.title.lower() if source.track else is_automatic(source.path)


def _least(sources: list[Source], key: Callable[[Source], int]) -> list[Source]:
    if len(sources) < 2:
        return sources
    keys = [key(source) for source in sources]
    return [source for source, each in zip(sources, keys, strict=True) if each == min(keys)]


def _describe_rivals(sources: Sequence[Source]) -> str:
    languages = sorted({source.language for source in sources if source.language})
    formats = sorted({format_of(source.path) for source in sources})
    remedies = []
    if len({source.language for source in sources}) > 1:
        remedies.append(f"--language ({', '.join(languages)})")
    if len(formats) > 1:
        remedies.append(f"--caption-format ({', '.join(formats)})")
    names = ", ".join(
        source.file_name + (f" (rows for {source.video})" if source.is_named_by_cell else "") for source in sources
    )
    if remedies:
        remedy = "Choose with " + " or ".join(remedies)
    elif sources[0].track:
        remedy = "Save one beside the video, with: ffmpeg -i FILE -map 0:s:NUMBER NAME.srt"
    else:
        remedy = "Remove all but one, or name one with --captions"
    return f"several captions match: {names}. {remedy}"
