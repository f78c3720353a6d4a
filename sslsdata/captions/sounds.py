"""The words with which captions describe sounds."""

import re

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
