from sslsdata.messages import track


def test_a_slow_start_does_not_count_as_the_pace(monkeypatch, capsys):
    now = [0.0]
    monkeypatch.setattr("time.monotonic", lambda: now[0])
    for item in track(range(601), "Aligning", 601):
        now[0] += 1 if item else 600
    assert capsys.readouterr().err.splitlines()[0] == "Aligning: 2 of 601, about 10 min left"
