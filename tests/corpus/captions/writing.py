"""Small subtitle files."""


def srt(*cues):
    """Each cue is (start, end, text), or a text that is shown for two seconds after the one before."""
    timed = [cue if isinstance(cue, tuple) else (2 * at, 2 * at + 2, cue) for at, cue in enumerate(cues)]

    def stamp(seconds):
        return f"{int(seconds // 3600):02}:{int(seconds // 60 % 60):02}:{seconds % 60:06.3f}".replace(".", ",")

    return "".join(f"{at}\n{stamp(a)} --> {stamp(b)}\n{text}\n\n" for at, (a, b, text) in enumerate(timed, start=1))


def texts(cues):
    return [cue.text for cue in cues]
