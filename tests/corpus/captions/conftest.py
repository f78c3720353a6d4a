import pytest

from sslsdata.corpus.captions.read import read_captions
from sslsdata.errors import Cause


@pytest.fixture
def read(tmp_path):
    def read(text, name="a.srt", *, sounds=False, **options):
        (tmp_path / name).write_text(text, encoding="utf-8")
        cues = read_captions(tmp_path / name, **options)
        return [cue for cue in cues if sounds or cue.code != Cause.SOUND_TAG]

    return read
