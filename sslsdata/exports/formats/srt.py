"""SubRip: `VIDEO.srt`. It has no escapes, so a space of no width breaks up text that would be read as markup."""

import re

from sslsdata.exports.contents import Contents
from sslsdata.exports.formats.cues import write_cues

# The place inside an arrow, a tag, an entity, a SubStation command or a cue's time.
_INSIDE_MARKUP = re.compile(
    r"(?<=--)(?=>)|(?<=<)(?=/? *[A-Za-z])|(?<=&)(?=#?\w+;)|(?<=\{)(?=\\|/?[ibu]\})|(?<=\\)(?=[Nnh])"
    r"|(?<=\d:)(?=\d\d?[.,]\d)"
)


def write(contents: Contents) -> None:
    write_cues(contents, "srt", lambda text: _INSIDE_MARKUP.sub("\N{ZERO WIDTH SPACE}", text))
