import io
import shlex

from sslsdata.messages import say, shell_words, track


def test_a_slow_start_does_not_count_as_the_pace(monkeypatch, capsys):
    now = [0.0]
    monkeypatch.setattr("time.monotonic", lambda: now[0])
    for item in track(range(601), "Aligning", 601):
        now[0] += 1 if item else 600
    assert capsys.readouterr().err.splitlines()[0] == "Aligning: 2 of 601, about 10 min left"


def test_a_name_outside_the_code_page_is_escaped(monkeypatch):
    monkeypatch.setattr("sys.stdout", stream := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    say("Köln 手话")
    assert stream.buffer.getvalue().strip() == b"K\xf6ln \\u624b\\u8bdd"


def test_commands_are_quoted_for_the_users_shell(monkeypatch):
    words = "-w", r"C:\work", "C:\\My videos\\", "R&D", "it's", ""
    monkeypatch.setattr("sys.platform", "linux")
    assert shlex.split(shell_words(*words)) == list(words)
    monkeypatch.setattr("sys.platform", "win32")
    assert shell_words(*words) == r'''-w C:\work "C:\My videos\\" "R&D" "it's" ""'''
