"""Takes out of subtitles what nobody signs: sounds, speakers, annotators' remarks and the marks of songs.

One rule holds throughout: what stands inside a sentence stays, unless it can only be a sound.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from sslsdata.corpus.captions.cues import Cue, ends_sentence, follows_closely, join_lines
from sslsdata.corpus.captions.sentences import ends_with_abbreviation
from sslsdata.corpus.captions.times import CLOCK

_MUSIC = r"music|musik|musique|música|musica|muziek|музыка|音楽|音乐|음악"
_NOISES = (
    r"applause|laugh(?:s|ing|ter)|chuckl(?:es|ing)|giggl(?:es|ing)|gasps|inaudible|indistinct|indiscernible|unintelligible|crosstalk"
    r"|(?:sigh|cough|groan|cheer|scream|shout|whisper|grunt|sniff|scoff|exhal|inhal|sneez|whistl|ring|beep|buzz|knock"
    r"|bark|creak|chirp|honk|chatter|rumbl|chim|wail|blar|roar|howl|click)(?:e?s|ing)|sob(?:s|bing)|slam(?:s|ming)"
    r"|clap(?:s|ping)|crying|gunshots?|gunfire|footsteps|clears (?:his |her )?throat|doors? (?:open|clos)(?:e?s|ing)"
    r"|applaus|beifall|gelächter|lacht|seufzt|rires?|applaudissements|risas|risos|aplausos|applausi|смех|аплодисменты"
    r"|笑|笑い|拍手|掌声|笑声|박수|웃음"
)
_SOUND = re.compile(rf"(?:\w+ ){{0,2}}(?:({_MUSIC})|{_NOISES})(?: plays| playing| continues| \w+ly)?", re.IGNORECASE)
_PLAIN_SOUND = re.compile(r"(?:\w+ )?(?:applause|laugh(?:s|ing|ter)|chuckles|sighs|coughs)|\w+ playing", re.IGNORECASE)


def names_sound(words: str) -> bool:
    return bool(_SOUND.fullmatch(words))


def can_only_be_sound(words: str) -> bool:
    """`(jazz music)` and `(wedding rings)` may be part of a sentence, and `(audience laughing)` hardly."""
    sound = _SOUND.fullmatch(words)
    is_lone_noise = sound and not sound[1] and " " not in words and not re.match("ring|click|knock|bark|chim", words)
    return bool(sound and (words.isupper() or is_lone_noise or _PLAIN_SOUND.fullmatch(words) or sound[0][-2:] == "ly"))


def is_sound(text: str) -> bool:
    """Whether a whole sentence is no more than a sound tag, such as `[Music]`."""
    return not text.strip("♪♫♬♩ ") or (text[0] + text[-1] in ("[]", "()") and names_sound(text[1:-1].strip()))


_KNOWN = re.compile(r"\s*(\[\s*(?:not\s+sure|incorrect|inappropriate|no[nt]?[-\s]+sign)[^\[\]]{0,80}\])", re.IGNORECASE)
# Any other stands after a subtitle's words, or is in capitals.
_OTHER = re.compile(r"(?<=\S)\s*(\[[^\W\d][^\[\]]{2,80}\](?=\s*$)|\[[A-Z]+(?:[\s-][A-Z]+)+\])")


def without_remark(cue: Cue, *, labelled: bool, is_subtitle: bool = False) -> Cue:
    """A cue that had one is still a hint, but no label."""
    if "[" not in cue.text:
        return cue
    remark = _KNOWN.search(cue.text) or (_OTHER.search(cue.text) if labelled and is_subtitle else None)
    if not remark or names_sound(remark[1][1:-1]):
        return cue
    cue = replace(cue, text=remark.re.sub("", cue.text).strip())
    if not labelled or cue.problem:
        return cue
    return replace(
        cue, problem=f"its makers marked it {' '.join(remark[1].split())}, so it is no label", is_failure=False
    )


_ASIDE = re.compile(
    r"(?P<square>\[[^\[\]]{0,200}\]|［[^［］]{0,200}］|【[^【】]{0,200}】):?"
    r"|(?P<round>\([^()]{1,80}\)|（[^（）]{1,80}）|(?<![\w*])\*[^*]{1,80}\*(?![\w*])):?"
)
_NOUN_PHRASE = re.compile(r"(?:the|an?|his|her|my|our|their|this|that|and|or|of|to|in) ")
_CAPITAL = "[A-ZÀ-ÖØ-ÞĄĆČĎĘĚĞİŁŃŇŐŘŚŞŠŤŮŰŹŻŽΆ-ΩЀ-Я]"
_CAPITALS = re.compile(
    rf"(?m)(?:^|(?<=[.!?] )){_CAPITAL}{{2}}(?:{_CAPITAL}|[',])*(?: {_CAPITAL}(?:{_CAPITAL}|[',])*){{0,6}}"
    rf"(?=$| (?:I |{_CAPITAL}'?(?!{_CAPITAL})[^\W\d]))"
)
_NOTES = re.compile("[♪♫♬♩🎵🎶]")
_HASH_OPENS = re.compile(r"(?m)^(?:- ?)?#(?: (?!\d)|(?=.* .*#$))")
_HASH_CLOSES = re.compile(r"(?m) ?#$")
_TURN = re.compile(r"(?:^|(?<=\s))>{2,}\s*|^[-‐–—](?![-\d])\s*|(?<=[.!?] )- (?=[A-Z])")
_TURN_OPENS = re.compile(r"(?:(?:^|\n)[-‐–—]|>>|[.!?] -) *$")
_LABEL = re.compile(r"([^\W\d_][\w.'’-]*(?: [\w.'’#-]+){0,2}):(?: |$)", re.MULTILINE)
_HEADINGS = frozenset(["note", "warning", "caution", "important", "tip", "example", "step", "remember", "update"])


@dataclass(frozen=True)
class _Habits:
    """How a file is written. `Anna: ...` looks like `Remember: ...`, unless most cues begin so."""

    is_punctuated: bool
    is_mixed_case: bool
    names_speakers: bool
    labels: Counter[str]

    @classmethod
    def of(cls, bare_texts: Sequence[str]) -> "_Habits":
        sample = " ".join(bare_texts[:500])
        labels = Counter(label[1] for text in bare_texts if ":" in text and (label := _LABEL.match(text)))
        return cls(
            is_punctuated=any(map(ends_sentence, bare_texts)) or bool(re.search("[.!?] |。", sample)),
            is_mixed_case=sample.lower() != sample != sample.upper(),
            names_speakers=labels.total() >= 2 and labels.total() > len(bare_texts) / 2,
            labels=labels,
        )


def spoken(cues: Sequence[Cue]) -> list[Cue]:
    """Each cue's words on one line. Cues with no words left are dropped."""
    bare = [_NOTES.sub("", _ASIDE.sub("", cue.text)).strip() for cue in cues]
    habits = _Habits.of(bare)
    kept: list[Cue] = []
    last, is_in_song = None, False
    for at, cue in enumerate(cues):
        before = last.text if last and habits.is_punctuated and follows_closely(last, cue) else ""
        coming = (bare[to] for to in range(at + 1, min(at + 4, len(cues))) if follows_closely(cues[to - 1], cues[to]))
        after = next(filter(None, coming), "") if habits.is_punctuated else ""
        text, is_sung, is_in_song = _without_song_marks(cue.text, is_in_song)
        if last and last.is_sung != is_sung:
            before = ""
        text = _without_asides(text, before, after, habits)
        unlabelled = _without_sound_labels(text, before, after, habits)
        words = join_lines(_without_speakers(unlabelled, before, habits))
        if unlabelled != cue.text:
            words = re.sub(r" (?=[,.](?: |$))", "", words)
        if any(character.isalnum() for character in words):
            kept.append(last := replace(cue, text=words, is_sung=is_sung))
        elif unlabelled != text and not names_sound(words := join_lines(text.split("\n"))):
            reason = "in capitals and outside any sentence, so it is taken for the name of a sound"
            kept.append(replace(cue, text=words, problem=reason, is_failure=False))
    return kept


def _without_song_marks(text: str, is_in_song: bool) -> tuple[str, bool, bool]:
    """Also whether the cue is sung, and whether the next may close its song. Teletext has `#` in place of `♪`."""
    if "#" in text and (is_in_song or _HASH_OPENS.search(text)):
        bare = _HASH_CLOSES.sub("", _HASH_OPENS.sub("", text))
        if bare != text:
            return _NOTES.sub(" ", bare), True, not _HASH_CLOSES.search(text)
    bare = _NOTES.sub(" ", text)
    return bare, bare != text, False


def _without_asides(text: str, before: str, after: str, habits: _Habits) -> str:
    """`before` and `after` are the words of the cues around."""
    kept, position = "", 0
    for aside in _ASIDE.finditer(text):
        kept += text[position : aside.start()]
        position = aside.end()
        rest = _ASIDE.sub("", text[position : position + 400])
        kept += " " if _is_unspoken(aside, kept[-100:], rest, before, after, habits) else aside[0]
    return kept + text[position:]


def _is_unspoken(aside: re.Match[str], left: str, right: str, before: str, after: str, habits: _Habits) -> bool:
    """`left` and `right` are the text of its own cue."""
    content = " ".join((aside["square"] or aside["round"])[1:-1].split())
    line = left.rpartition("\n")[2].strip()
    has_own_line = not line and not right.partition("\n")[0].strip()
    following = right.strip() or after
    opens = _opens_sentence(left, before) or (not line and not habits.is_punctuated)
    goes_on = bool(re.match("[,.;!?，。、]", following)) or (habits.is_mixed_case and following[:1].islower())
    has_words = any(character.isalpha() for character in content)
    if aside["round"]:
        is_short = (
            has_words and len(content) > 2 and content.count(" ") < 5 and not re.search(r"\d|[.!?。！？]$", content)
        )
        if names_sound(content) and (opens or has_own_line or can_only_be_sound(content)):
            return True
        return opens and is_short and not goes_on and not right.lstrip()[:1].islower()
    if not any(character.isalnum() for character in content) or re.fullmatch(CLOCK, content):
        return not re.search(r"\w$", left) and content not in ("...", "…")
    if not has_words or (_NOUN_PHRASE.match(content) and (goes_on or not opens)):
        return False
    # Captioners write their own remarks in capitals, which are longer than `[NASA]`.
    if names_sound(content) or (content.isupper() and len(content) > 6 and habits.is_mixed_case):
        return True
    if not (left + right).strip() or aside[0].endswith(":"):
        return opens or not line
    return not goes_on if opens or _LABEL.fullmatch(line) else not following and not re.search(r"\w$", left)


def _opens_sentence(left: str, before: str) -> bool:
    """A quotation that a bracket touches, as in `"Why?"(sic)`, is not over."""
    if _TURN_OPENS.search(left):
        return True
    earlier = left.strip() or before
    return not earlier or (
        ends_sentence(earlier) and left[-1:] not in tuple('"”') and not ends_with_abbreviation(earlier)
    )


def _without_sound_labels(text: str, before: str, after: str, habits: _Habits) -> str:
    """Broadcasters write sounds in capitals, with no brackets and no full stop."""

    def unless_words(label: re.Match[str]) -> str:
        left, right = text[max(label.start() - 100, 0) : label.start()], text[label.end() : label.end() + 100]
        has_own_line = left[-1:] in ("", "\n") and right[:1] in ("", "\n")
        is_outside = _opens_sentence(left, before) and not (right.strip() or after)[:1].islower()
        if names_sound(label[0]):
            is_sound = (has_own_line and habits.is_mixed_case) or is_outside
            is_sound &= habits.is_punctuated or can_only_be_sound(label[0].lower())
            return "" if is_sound and (habits.is_mixed_case or can_only_be_sound(label[0].lower())) else label[0]
        is_whole_cue = len(label[0]) > 3 and not (left + right).strip()
        describes = has_own_line and (is_whole_cue or bool(re.search(r" \w+(?:S|ING)$", label[0])))
        return "" if describes and is_outside and habits.is_mixed_case and habits.is_punctuated else label[0]

    return _CAPITALS.sub(unless_words, text)


def _without_speakers(text: str, before: str, habits: _Habits) -> Iterator[str]:
    earlier, is_upper = "", text.isupper()
    for marked in text.split("\n"):
        marked = marked.strip()
        line = _TURN.sub("", marked)
        if label := _LABEL.match(line):
            words = label[1].split()
            is_name = not any(word[0].islower() for word in words) and words[0].lower() not in _HEADINGS
            stands_out = label[1].isupper() and not is_upper
            is_regular = habits.names_speakers or habits.labels[label[1]] > 1
            opens = ends_sentence(earlier) if earlier else is_regular or not before[-1:].isalnum()
            if is_name and (opens or line != marked) and (stands_out or habits.names_speakers or marked[:2] == ">>"):
                line = line[label.end() :]
        if line:
            yield (earlier := line)
