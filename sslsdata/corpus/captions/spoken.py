"""Takes out of subtitles what nobody signs: sounds, speakers, annotators' remarks and the marks of songs.

Losing words is worse than keeping a label, so what may be signed stays unless the file shows that it is not.
"""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from sslsdata.corpus.captions.cues import Cue, ends_sentence, follows_closely, merged
from sslsdata.corpus.captions.sentences import MAX_SENTENCE_CHARACTERS, ends_with_abbreviation, mend_hyphens
from sslsdata.corpus.captions.subtitles import MOST
from sslsdata.corpus.captions.text import is_unspaced, join_lines
from sslsdata.corpus.captions.times import CLOCK
from sslsdata.errors import Cause

_MUSIC = r"music|musik|musique|música|musica|muziek|музыка|音楽|音[乐樂]|음악|موسيقى|מוזיקה|संगीत"
_NOISES = (
    r"applause|laugh(?:s|ing|ter)|chuckl(?:es|ing)|giggl(?:es|ing)|gasps|inaudible|indistinct|indiscernible|unintelligible|crosstalk"
    r"|(?:sigh|cough|groan|cheer|scream|shout|whisper|grunt|sniff|scoff|exhal|inhal|sneez|whistl|ring|beep|buzz|knock"
    r"|bark|creak|chirp|honk|chatter|rumbl|chim|wail|blar|roar|howl|click|thunder|jingl|snort)(?:e?s|ing)|sob(?:s|bing)|slam(?:s|ming)"
    r"|clap(?:s|ping)|crying|gunshots?|gunfire|footsteps|clears (?:his |her )?throat|doors? (?:open|clos)(?:e?s|ing)"
    r"|no (?:audio|sound)|^(?:tür|telefon|handy|schritte) \w+(?:t|en)(?: \w+){0,2}"
    r"|applaus|beifall|gelächter|lacht|seufzt|weint|klingelt|rit|rires?|applaudissements|risas|risos|aplausos|applausi|смех|аплодисменты"
    r"|笑|笑い|拍手|掌[声聲]|笑[声聲]|박수|웃음|تصفيق"
)
_SOUND = re.compile(rf"(?:\w+ ){{0,2}}(?:({_MUSIC})|{_NOISES})(?: plays| playing| continues| \w+ly)?", re.IGNORECASE)
_PLAIN_SOUND = re.compile(r"(?:\w+ )?(?:applause|laugh(?:s|ing|ter)|chuckles|sighs|coughs)|\w+ playing", re.IGNORECASE)

_KNOWN = re.compile(r"\s*(\[\s*(?:not\s+sure|incorrect|inappropriate|no[nt]?[-\s]+sign)[^\[\]]{0,80}\])", re.IGNORECASE)
# Any other stands after a subtitle's words, or is in capitals.
_OTHER = re.compile(r"(?<=\S)\s*(\[[^\W\d][^\[\]]{2,80}\](?=\s*$)|\[[A-Z]+(?:[\s-][A-Z]+)+\])")

# Square brackets and their like are mostly the captioner's, and round ones may be the speaker's. Wide angle brackets
# also hold titles and narration, and guillemets hold speech.
_ASIDE = re.compile(
    r"(?P<square>\[\[[^\[\]]{1,80}\]\]|\[[^\[\]]{0,200}\]|［[^［］]{0,200}］|【[^【】]{0,200}】|◀[^◀▶]{1,20}▶|<+[A-Z][^<>a-z]{5,80}>+"
    r"|(?<![^\n])\* [^*]{1,80} \*(?![^\n])):?"
    r"|(?P<round>\(\([^()]{1,80}\)\)|\([^()]{1,80}\)|（[^（）]{1,80}）|〔[^〔〕]{1,80}〕|〈[^〈〉]{1,4}〉|＜[^＜＞]{1,4}＞"
    rf"|[《‹](?i:{_MUSIC}|{_NOISES})[》›]|\{{[^{{}}]{{1,80}}\}}|(?<![\w*])\*[^*]{{1,80}}\*(?![\w*])"
    r"|(?<![\w<])<(?: [^<>]{1,80} |[^\s<>][^<>]{0,80})>(?!\w)):?"
)
_BROKEN_ASIDE = re.compile(r"\[[^\[\]\0]+\0[^\[\]]+\]|\([^()\0]+\0[^()]+\)")
# No sound is described with these, while an editor adds them to a sentence.
_EDITORIAL = re.compile(
    r"(?:the|an?|his|her|my|our|their|this|that|and|or|of|to|in) "
    r"|(?:the|an?|s?he|it|we|they|is|are|was|were|ha[sd]|have|will|not|to|of)$"
)
_IN_LANGUAGE = re.compile(r"in [A-Z]\w+(?:ish|ese|ian|man|nch|bic|ean|ndi)")
_SPEECH = re.compile(r"\b(?:I|(?i:you|we|my|ich|wir|du))\b")
_CAPITAL = "[A-ZÀ-ÖØ-ÞĄĆČĎĘĚĞİŁŃŇŐŘŚŞŠŤŮŰŹŻŽΆ-ΩЀ-Я]"
_CAPITALS = re.compile(
    rf"(?m)(?:^|(?<=[.!?] )){_CAPITAL}{{2}}(?:{_CAPITAL}|[',])*(?: {_CAPITAL}(?:{_CAPITAL}|[',])*){{0,6}}"
    rf"(?=$| (?:I |{_CAPITAL}'?(?!{_CAPITAL})[^\W\d]))"
)
_NOTES = re.compile("[♪♫♬♩🎵🎶]")
_TUNE = re.compile(rf"(?:\w+ )?(?:{_MUSIC})(?: plays| playing| continues)?\.?", re.IGNORECASE)
# Japanese broadcasts mark a voice that is off screen or comes from a device, and put narration in angle brackets.
_VOICE_MARKS = re.compile(r"(?m)^[≪⚟📱☎📞📺📻]\ufe0f?(?=[(（ぁ-鿿])|(?<![^\n）])＜(?![^＞。]*＞.)|(?<=[。！？])＞|＞$")
_HASH_OPENS = re.compile(r"(?m)^(?:- ?)?#(?: (?!\d)|(?=.* .*#$))")
_HASH_CLOSES = re.compile(r"(?m) ?#$")
# Japanese has marks of its own for a turn, and an arrow where a sentence goes on.
_TURN = re.compile(
    r"(?:^|(?<=\s))>{2,}\s*|^[-‐–—](?![-\d])\s*|(?<=[.!?] )- (?=[A-Z])|^[ぁ-鿿]{0,6}(?:≫|＞＞)|(?<=[、ぁ-鿿])[→➡]$"
)
_TURN_OPENS = re.compile(r"(?:(?:^|\n)[-‐–—]|>>|[.!?] -) *$")
# A name, and perhaps a remark.
_LABEL = re.compile(
    r"([^\W\d_][\w.'’/-]*(?:,? [\w.'’#&/-]+){0,3})( ?[(\[（][^()\[\]]{1,60}[)\]）])?(?: ?:(?![\d/\\]) ?|：(?![“「]))"
)
_BEFORE_INNER_LABEL = re.compile(
    rf"(?<=[a-z][.!?])(?<![MD]r\.)(?<!Mrs\.) (?=(?:- |>> )?{_CAPITAL}{{2,}}(?: \([^()]*\))?:)"
)
_HEADING = re.compile(
    r"(?i)(?:note|warning|caution|important|tip|example|step|remember|update|question|answer|first|next|today"
    r"|myth|fact|problem|solution|achtung|hinweis|beispiel|frage|antwort|注意|例如)\b|.*[说說問问道是示称答]$"
)
_ROLE = re.compile(
    r"(?i)(?:narrator|speaker|interviewer|interpreter|reporter|presenter|announcer|(?:wo)?man"
    r"|(?:sprecher|moderator)(?:in)?|记者|記者|主持人|主播|旁白|앵커|기자)(?: ?\d+)?"
)

_RIGHT_TO_LEFT = re.compile("[\u05d0-\u06ff]")
_MARKS = ".,!?:;…،؛؟"
_EDGE = rf"[-\"'()\[\] {_MARKS}]*"
_EDGES = re.compile(rf"(?m)^(?:- )?({_EDGE}+)(.+?)({_EDGE})$")
_MIRRORED = str.maketrans("()[]", ")(][")


def names_sound(words: str) -> bool:
    return bool(_SOUND.fullmatch(words))


def can_only_be_sound(words: str) -> bool:
    """`(jazz music)` and `(wedding rings)` may be part of a sentence, and `(audience laughing)` hardly."""
    sound = _SOUND.fullmatch(words)
    is_lone_noise = sound and not sound[1] and " " not in words and not re.match("ring|click|knock|bark|chim", words)
    return bool(sound and (words.isupper() or is_lone_noise or _PLAIN_SOUND.fullmatch(words) or sound[0][-2:] == "ly"))


def as_sound(cue: Cue) -> Cue:
    return replace(cue, problem="a sound tag or a speaker's name, not a sentence", code=Cause.SOUND_TAG)


def written(cue: Cue, *, labelled: bool) -> Cue:
    """A line, row or annotation keeps its wording, but for a remark. It is left out if it is only a sound tag."""
    text = (cue := without_remark(cue, labelled=labelled)).text
    is_tag = (_ASIDE.fullmatch(text) and names_sound(text[1:-1].strip())) or _KNOWN.fullmatch(text)
    return as_sound(cue) if text and (is_tag or not text.strip("♪♫♬♩ ")) else cue


def without_remark(cue: Cue, *, labelled: bool, is_subtitle: bool = False) -> Cue:
    """A cue that had one is still a hint, but no label. One that is only a remark keeps it, to be rejected with."""
    remark = _KNOWN.search(cue.text) or (labelled and is_subtitle and _OTHER.search(cue.text))
    if not remark or names_sound(remark[1][1:-1]):
        return cue
    cue = replace(cue, text=remark.re.sub("", cue.text).strip() or cue.text)
    return as_doubted(cue, remark[1]) if labelled else cue


def as_doubted(cue: Cue, remark: str) -> Cue:
    problem = f"its makers marked it {' '.join(remark.split())}, so it is no label"
    return cue if cue.problem else replace(cue, problem=problem, code=Cause.NO_LABEL)


@dataclass(frozen=True)
class _Style:
    """How a file is written. `words` are those outside its brackets and labels, and `tags` fill a cue in brackets."""

    is_punctuated: bool
    is_mixed_case: bool
    words: set[str]
    tags: set[str]
    speakers: set[str]


def _style_of(cues: Sequence[Cue], bare_texts: Sequence[str]) -> _Style:
    sample = " ".join(bare_texts[:500])
    # Captioners who write no full stops still write question marks.
    stops = sum(ends_sentence(word) and not re.search("[?？؟]", word) for word in sample.replace("。", "。 ").split())
    words = set(re.findall(r"\b\w++(?![:：])", " ".join(bare_texts)))
    return _Style(
        is_punctuated=stops > len(sample) / MAX_SENTENCE_CHARACTERS,
        is_mixed_case=sample.lower() != sample != sample.upper(),
        words=words,
        tags={cue.text for cue in cues if _ASIDE.fullmatch(cue.text)},
        speakers=_speakers(cues, words),
    )


def _speakers(cues: Sequence[Cue], words: set[str]) -> set[str]:
    """`Anna: ...` looks like `Remember: ...`, unless most cues begin so, or two such names come again."""
    lines = (_TURN.sub("", line) for cue in cues for line in cue.text.split("\n"))
    labels = [label for line in lines if (label := _LABEL.match(line)) and not _HEADING.match(label[1])]
    # A meeting's captions name the account on every cue, however that is spelt.
    if len(labels) > max(MOST * len(cues), len(accounts := {label[1] for label in labels})):
        return accounts
    if len(names := [label[1] for label in labels if _is_name(label[1])]) > max(1, len(cues) / 2):
        return set(names)
    recurring = {name for name, count in Counter(names).items() if count > 1}
    plain = {name for name in recurring if name.isupper() or _ROLE.fullmatch(name)}
    # A common word is found in lower case too, and a sentence often goes on after its colon.
    turns = {label[1] for label in labels if not label.string[label.end() :][:1].islower()}
    likely = {name for name in recurring & turns if not name.istitle() or name.lower() not in words}
    return plain | likely if len(likely) > 1 else plain


def spoken(cues: Sequence[Cue], language: str) -> tuple[list[Cue], list[Cue]]:
    """Each cue's words on one line, and apart from those the cues that have no words left, as they were."""
    cues = merged(cues, lambda a, b: f"{a.text}\n{b.text}" if _BROKEN_ASIDE.fullmatch(f"{a.text}\0{b.text}") else "")
    bare = [_NOTES.sub("", _ASIDE.sub("", cue.text)).strip() for cue in cues]
    style = _style_of(cues, bare)
    kept: list[Cue] = []
    last, is_in_song, dropped = None, False, []
    for at, cue in enumerate(cues):
        coming = itertools.takewhile(lambda pair: follows_closely(*pair), itertools.pairwise(cues[at : at + 4]))
        after = next(filter(None, bare[at + 1 : at + 1 + len(list(coming))]), "") if style.is_punctuated else ""
        text, is_sung, is_in_song = _without_song_marks(cue.text, is_in_song)
        goes_on = bool(last and last.is_sung == is_sung and follows_closely(last, cue))
        before = last.text if last and goes_on and style.is_punctuated else ""
        text = _without_asides(_VOICE_MARKS.sub("", text), before, after, style)
        unlabelled = _without_sound_labels(text, before, after, style)
        words = join_lines(_without_speakers(mend_hyphens(unlabelled, language), before, style))
        if unlabelled != cue.text:
            words = re.sub(r" (?=[,.](?: |$))", "", words)
        # In the middle of a song, `sweet music` is a lyric.
        if any(map(str.isalnum, words)) and not (is_sung and not goes_on and _TUNE.fullmatch(words)):
            kept.append(last := replace(cue, text=words, is_sung=is_sung))
        elif unlabelled != text and not names_sound(words := join_lines(text.split("\n"))):
            reason = "in capitals and outside any sentence, so it is taken for the name of a sound"
            kept.append(replace(cue, text=words, problem=reason, code=Cause.SOUND_TAG))
        elif cue.text:
            dropped.append(as_sound(replace(cue, text=join_lines(cue.text.split("\n")))))
    return kept, dropped


def in_reading_order(cues: Sequence[Cue]) -> list[Cue]:
    """Hebrew and Arabic subtitles that were made for left-to-right players have each line's last marks first."""
    text = "\n".join(cue.text for cue in cues if _RIGHT_TO_LEFT.search(cue.text)).replace("...", "")
    # Arabic's own marks may be last in either kind of file.
    if len(re.findall(f"(?m)^(?:- )?[{_MARKS}]", text)) <= len(re.findall("(?m)[.,!?]$", text)):
        return list(cues)

    def turned(line: re.Match[str]) -> str:
        if re.search(f"[{_MARKS}]", line[3].replace("...", "")):
            return line[0]
        return line[3][::-1].translate(_MIRRORED) + line[2] + line[1][::-1].translate(_MIRRORED)

    return [replace(cue, text=_EDGES.sub(turned, cue.text)) for cue in cues]


def _without_song_marks(text: str, is_in_song: bool) -> tuple[str, bool, bool]:
    """Also whether the cue is sung, and whether the next may close its song. Teletext has `#` in place of `♪`."""
    if "#" in text and (is_in_song or _HASH_OPENS.search(text)):
        bare = _HASH_CLOSES.sub("", _HASH_OPENS.sub("", text))
        if bare != text:
            return _NOTES.sub(" ", bare), True, not _HASH_CLOSES.search(text)
    bare = _NOTES.sub(" ", text)
    return bare, bare != text, False


def _without_asides(text: str, before: str, after: str, style: _Style) -> str:
    """`before` and `after` are the words of the cues around."""
    kept, position = "", 0
    for aside in _ASIDE.finditer(text):
        kept += text[position : aside.start()]
        position = aside.end()
        rest = _ASIDE.sub("", text[position : position + 400])
        gap = "" if is_unspaced(kept[-1:] or " ") else " "
        kept += gap if _is_unspoken(aside, kept[-100:], rest, before, after, style) else aside[0]
    return kept + text[position:]


def _is_unspoken(aside: re.Match[str], left: str, right: str, before: str, after: str, style: _Style) -> bool:
    """`left` and `right` are the text of its own cue."""
    content = " ".join((aside["square"] or aside["round"])[1:-1].strip("()[]<>").split())
    line = left.rpartition("\n")[2].strip()
    has_own_line = not line and not right.partition("\n")[0].strip()
    following = right.strip() or after
    if line and _LABEL.match(_TURN.sub("", line) + aside[0] + right[:1]) and ":" not in line:
        return False  # It goes or stays with the name before it.
    # Chinese, Japanese and Korean captions put the speaker in front, whether or not a sentence has ended.
    is_wide = is_unspaced(content[:1] or " ") or "가" <= content[:1] <= "힣"
    opens = _opens_sentence(left, before) or (not line and (is_wide or not style.is_punctuated))
    opens |= bool(_LABEL.fullmatch(name := _TURN.sub("", line))) and name.isupper()
    goes_on = bool(re.match("[,.;!?，。、]", following)) or (style.is_mixed_case and following[:1].islower())
    if not any(map(str.isalpha, content)):
        is_blank = not any(map(str.isdigit, content)) and content not in ("...", "…")
        return bool(aside["square"] and (is_blank or re.fullmatch(CLOCK, content)) and not re.search(r"\w$", left))
    if aside["round"]:
        if names_sound(content.rstrip(".!") if opens else content):
            return opens or has_own_line or can_only_be_sound(content)
        is_remark = _is_remark(content, style, has_own_line=has_own_line, is_wide=is_wide)
        return opens and is_remark and not (goes_on and (left + right).strip()) and not right.lstrip()[:1].islower()
    if _EDITORIAL.match(content) and (goes_on or not opens):
        return bool(_IN_LANGUAGE.fullmatch(content))
    # Captioners write their own remarks in capitals, which are longer than `[NASA]`.
    if names_sound(content) or (content.isupper() and len(content) > 6 and style.is_mixed_case):
        return True
    if not (left + right).strip() or aside[0].endswith(":"):
        return opens or not line
    is_inside = goes_on if opens or _LABEL.fullmatch(line) else following or re.search(r"\w$", left)
    # An editor adds names, words that the file has elsewhere, and endings. Wide brackets also stress a word.
    is_name = content != content.lower() and not re.match(r"[a-z]+(?:ing|s) ", content)
    is_added = style.is_punctuated and (is_name or style.words.issuperset(content.split()))
    is_signed = is_added or left[-1:].islower() or right[:1].islower() or aside[0][0] == "【"
    return not (is_inside and is_signed) or aside[0] in style.tags


def _is_remark(content: str, style: _Style, *, has_own_line: bool, is_wide: bool) -> bool:
    """Whether round brackets before a sentence hold a speaker or a sound, and no item's letter or whispered words."""
    if _ROLE.fullmatch(content) or (is_wide and not ends_sentence(content)):
        return content not in "주株"
    if re.search(r"\d|[!?！？。]$|^(?:.|[^A-Z].|[IVX]{2})$", content) or _SPEECH.search(content):
        return False
    if content.endswith("."):  # Only some captioners put a full stop after a sound.
        return has_own_line and any(tag.endswith(".)") and names_sound(tag[1:-2]) for tag in style.tags)
    return content.count(" ") < 5 or content.isupper() or (has_own_line and (style.is_punctuated or content.islower()))


def _opens_sentence(left: str, before: str) -> bool:
    """A quotation that a bracket touches, as in `"Why?"(sic)`, is not over, and nor is a date."""
    earlier = left.strip() or before
    goes_on = re.search(r'(?:["”]|\d\. ?\d+\. ?)$', left) or ends_with_abbreviation(earlier)
    return bool(_TURN_OPENS.search(left) or not earlier or (ends_sentence(earlier) and not goes_on))


def _without_sound_labels(text: str, before: str, after: str, style: _Style) -> str:
    """Broadcasters write sounds in capitals, with no brackets and no full stop."""

    def unless_words(label: re.Match[str]) -> str:
        left, right = text[max(label.start() - 100, 0) : label.start()], text[label.end() : label.end() + 100]
        has_own_line = left[-1:] in ("", "\n") and right[:1] in ("", "\n")
        is_outside = _opens_sentence(left, before) and not (right.strip() or after)[:1].islower()
        if names_sound(label[0]):
            is_sound = (has_own_line and style.is_mixed_case) or is_outside
            is_sound &= style.is_punctuated or can_only_be_sound(label[0].lower())
            return "" if is_sound and (style.is_mixed_case or can_only_be_sound(label[0].lower())) else label[0]
        is_whole_cue = len(label[0]) > 3 and not (left + right).strip()
        describes = has_own_line and (is_whole_cue or bool(re.search(r" \w+(?:S|ING)$", label[0])))
        return "" if describes and is_outside and style.is_mixed_case and style.is_punctuated else label[0]

    return _CAPITALS.sub(unless_words, text)


def _without_speakers(text: str, before: str, style: _Style) -> Iterator[str]:
    earlier = ""
    for marked in map(str.strip, _BEFORE_INNER_LABEL.sub("\n", text).split("\n")):
        line = _TURN.sub("", marked)
        if (label := _LABEL.match(line)) and ((is_known := label[1] in style.speakers) or _is_name(label[1])):
            is_full_name = label[1].isupper() and " " in label[1] and line[label.end() :][:1].isupper()
            opens = ends_sentence(earlier) if earlier else is_known or is_full_name or not before[-1:].isalnum()
            is_speaker = marked[:2] == ">>" or ((is_known or _stands_out(label, text)) and not _is_term(label, style))
            if (opens or line != marked) and is_speaker:
                line = line[label.end() :]
        if line:
            yield (earlier := line)


def _is_name(words: str) -> bool:
    return not any(word[0].islower() for word in words.split()) and not _HEADING.match(words)


def _is_term(label: re.Match[str], style: _Style) -> bool:
    """Whether capitals before a colon are an acronym: by their form, by what follows, or as a word of the file."""
    name, rest = label[1], label.string[label.end() :]
    initials = "".join(word[0] for word in rest.split() if word[0].isupper())
    is_acronym = re.fullmatch(r"[B-DF-HJ-NP-TV-XZ]+|[A-Z]+-\d+", name) or initials.startswith(name)
    is_contact = re.match(r"[\d(+][\d() .-]{6,}$|\S+@|www\.|http", rest)
    is_used = style.is_mixed_case and name in style.words and name not in style.speakers
    return name.isupper() and len(name) > 2 and not label[2] and bool(is_acronym or is_contact or is_used)


def _stands_out(label: re.Match[str], text: str) -> bool:
    """Whether a name is plainly a speaker's: by its case, by a remark, or as a role. `HE SAID: NO.` has none."""
    name, remark, rest = label[1], label[2] or "", label.string[label.end() :]
    if re.sub(r"^(?:Ma?c|[MD]r?s?\. ?)", "", name).isupper():
        return bool(not text.isupper() or " " not in name or remark or label[0].strip() == text.strip())
    is_marked = remark.islower() or remark.isupper() or "（" in remark
    return bool(is_marked or _ROLE.fullmatch(name) or (name.istitle() and rest.isupper() and " " in rest))
