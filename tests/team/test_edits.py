from pathlib import Path

from scripted import plain_team, saying


def test_notes_typed_into_the_results_outlive_the_next_run():
    team, out = plain_team(saying("#### 4")), Path("out.csv")
    for _ in range(2):
        team.run(["2 + 2?"], out)
    clean = out.read_bytes()
    assert not list(Path().glob("out-*"))

    for note in (b"ring her back", b"done"):
        out.write_bytes(clean + note)
        team.run(["2 + 2?"], out)
    assert out.read_bytes() == clean
    kept = [path.read_bytes() for path in sorted(Path().glob("out-edited-*.csv"))]
    assert kept == [clean + b"ring her back", clean + b"done"]
