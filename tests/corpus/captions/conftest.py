import pytest

from sslsdata.corpus.captions.read import read_captions


@pytest.fixture
def read(tmp_path):
    def read(text, name="a.srt", **options):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return read_captions(tmp_path / name, **options)

    return read
