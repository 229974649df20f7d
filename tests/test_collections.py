"""Archives, reruns, many timelines, and the review of a manifest's labels."""

import csv
import io
import os
import tarfile
import zipfile
from pathlib import Path

import pandas
import pytest
from media import RATE, json_lines, voicenet, with_model, written
from scripted import scripted

from voicenet_edge import VoiceNet
from voicenet_edge.batch import archives, classify_path, recordings
from voicenet_edge.batch.inputs import Item
from voicenet_edge.batch.summary import Summary, tables
from voicenet_edge.cli import main
from voicenet_edge.corpus.manifest import Clip
from voicenet_edge.labels import AgeRange
from voicenet_edge.samples import MAN, WOMAN


@pytest.fixture
def voices(woman, man, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("clips").mkdir()
    return {"female": written(woman[: 2 * RATE]), "male": written(man[: 2 * RATE])}


def run(*arguments):
    return main(with_model(*arguments))


def genders(text):
    return [(r["source"], r["gender"] and r["gender"]["label"]) for r in json_lines(text)]


def pack(name, files):
    if name.endswith(".zip"):
        with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
            for member, content in files.items():
                archive.writestr(member, content)
        return
    with tarfile.open(name, "w:gz" if name.endswith("gz") else "w") as archive:
        for member, content in files.items():
            (entry := tarfile.TarInfo(member)).size = len(content)
            archive.addfile(entry, io.BytesIO(content))


@pytest.mark.parametrize("name", ["all.zip", "all.tar", "all.tar.gz"])
def test_each_member_of_an_archive_gets_a_row_and_nothing_is_unpacked(net, voices, name):
    files = {"a/her.wav": voices["female"], "../him.wav": voices["male"], "bad.wav": b"words"}
    pack(name, files | {"notes.txt": b"x", "__MACOSX/._her.wav": b"x", "inner.zip": b"PK"})
    one, two = (voicenet("classify", name, "--format=jsonl", f"--jobs={n}") for n in (1, 2))
    assert (one.stdout, one.returncode) == (two.stdout, 1)
    wanted = [*zip([*files, "inner.zip"], ["female", "male", None, None], strict=True)]
    assert genders(one.stdout) == [(f"{name}/{member}", label) for member, label in wanted]
    assert all(s in one.stderr for s in ("bad.wav: it is a text", "one level", "passed over 2"))
    assert sorted(map(str, Path().iterdir())) == [name, "clips"]
    rows = [classify_path(net, path).to_dict() for path in recordings(name)]
    assert rows == json_lines(one.stdout)


@pytest.mark.parametrize("name", ["all.zip", "all.tar.gz"])
def test_an_archive_that_is_too_large_or_is_cut_gets_its_cause(voices, name, monkeypatch, capsys):
    monkeypatch.setattr(archives, "ALWAYS_ALLOWED_BYTES", 1000)
    pack(name, {"zeros.wav": bytes(10**7)})
    assert (run("classify", name), "100 times its size" in capsys.readouterr().err) == (1, True)
    pack(name, {f"{n}.wav": voices["male"] for n in range(3)})
    Path(name).write_bytes(Path(name).read_bytes()[:-20_000])
    assert (run("classify", name), "damaged archive" in capsys.readouterr().err) == (1, True)


def test_a_rerun_does_what_changed_and_nothing_else(voices, monkeypatch, tmp_path):
    for name in "abcd":
        Path(f"clips/{name}.wav").write_bytes(voices["male"] if name != "d" else b"not yet")
    assert run("classify", "clips", "--output", "rows.jsonl") == 1
    before = Path("clips/a.wav").stat()
    for name in "ad0":
        Path(f"clips/{name}.wav").write_bytes(voices["female"])
    os.utime("clips/a.wav", ns=(before.st_atime_ns, before.st_mtime_ns))  # the same size, too
    Path("clips/c.wav").unlink()
    Path("link").symlink_to("clips")
    heard, classify = [], VoiceNet.classify
    monkeypatch.setattr(
        VoiceNet, "classify", lambda *a, **k: heard.append(a[1]) or classify(*a, **k)
    )
    assert run("classify", tmp_path / "link", "--output", "rows.jsonl") == 0
    wanted = {"0": "female", "a": "female", "b": "male", "d": "female"}
    rows = [(f"{tmp_path}/link/{name}.wav", label) for name, label in wanted.items()]
    assert genders(Path("rows.jsonl").read_text()) == rows
    assert [Path(path).stem for path in heard] == ["0", "a", "d"]


def test_a_killed_rerun_keeps_the_old_file_and_its_own_work(voices, monkeypatch):
    for label in ("male", "female"):
        for name in "abc":
            Path(f"clips/{name}.wav").write_bytes(voices[label])
        if label == "male":
            run("classify", "clips", "--output", "rows.csv")
    old, heard, classify = Path("rows.csv").read_text(), [], VoiceNet.classify

    def dies_at_the_third(*arguments, **options):
        if len(heard) == 2 and not heard.append("killed"):
            raise KeyboardInterrupt
        return heard.append(Path(arguments[1]).stem) or classify(*arguments, **options)

    monkeypatch.setattr(VoiceNet, "classify", dies_at_the_third)
    assert (run("classify", "clips", "--output", "rows.csv"), Path("rows.csv").read_text()) == (
        130,
        old,
    )
    assert (run("classify", "clips", "--output", "rows.csv"), heard) == (
        0,
        ["a", "b", "killed", "c"],
    )
    assert pandas.read_csv("rows.csv")["gender_label"].tolist() == ["female"] * 3


@pytest.mark.parametrize("name", ["rows.csv", "rows.jsonl"])
def test_rows_without_their_journal_are_done_again_and_edited_ones_are_left(voices, name, capsys):
    Path("clips/a.wav").write_bytes(voices["male"])
    run("classify", "clips", "--output", name)
    rows = Path(name).read_text()
    Path(f".{name}.journal").unlink()
    assert (run("classify", MAN, "--output", name), Path(name).read_text()) == (2, rows)
    assert (run("classify", "clips", "--output", name), Path(name).read_text()) == (0, rows)
    Path(name).write_text(edited := rows.replace("senior", "adult"))
    assert (run("classify", "clips", "--output", name), Path(name).read_text()) == (2, edited)
    assert (
        run("classify", "clips", "--output", "rows.parquet"),
        Path("rows.parquet").exists(),
    ) == (2, False)


def test_csv_keeps_a_manifests_columns_and_is_the_results_own_row(net, voices, capsys):
    Path("list.csv").write_text(f"File;Room No;duration;Gain\n{WOMAN};=A1;long;-3.5\n")
    run("classify", "list.csv", "--format=csv")
    (row,) = csv.DictReader(io.StringIO(capsys.readouterr().out))
    own = {name: "" if v is None else str(v) for name, v in net.classify(WOMAN).to_row().items()}
    listed = {"File": str(WOMAN), "Room No": "'=A1", "manifest_duration": "long", "Gain": "-3.5"}
    assert (row, row["gender_likeliest"]) == (own | listed, "female")


def test_timelines_of_many_files_with_their_speaking_times(net, voices):
    Path("clips/sub").mkdir()
    for name, label in (("a", "female"), ("sub/a", "male"), ("<b>", "male")):
        Path(f"clips/{name}.wav").write_bytes(voices[label])
    Path("clips/bad.wav").write_text("words")
    done = voicenet(
        "segment", "clips", "--format=jsonl", "--jobs=2", "--times=t.csv", "--html=t.html"
    )
    *rows, total = json_lines(done.stdout)
    assert (done.returncode, total["source"], total["duration"]) == (1, None, 6)
    wanted = [
        e.to_dict() for path in recordings("clips") if "bad" not in path for e in net.segment(path)
    ]
    assert [row for row in rows if row.get("event") == "final"] == wanted
    times = pandas.read_csv("t.csv")
    assert times["status"].tolist() == ["error", "ok", "ok", "ok", "total"]
    assert times["gender_male"].iloc[1:4].sum() == pytest.approx(total["gender"]["male"])
    assert times["female_share"].iloc[-1] == pytest.approx(1 / 3, abs=0.05)
    page = Path("t.html").read_text()
    assert (page.count("<img"), "<b>" in page, "bad.wav" in page) == (2, False, True)
    for _ in range(2):
        assert run("segment", "clips", "--output", "turns.rttm") == 1
        names = [line.split()[1] for line in Path("turns.rttm").read_text().splitlines()]
        assert names == ["_b_", "a", "a~2"]
    assert (
        run("segment", "clips", "--format=textgrid")
        == run("segment", MAN, "--times=clips/a.wav")
        == 2
    )


def test_improbable_labels_are_listed_even_where_the_model_gives_none(woman):
    net = scripted(female=2.6, years=29)
    result, summary = net.classify(woman, RATE), Summary(net)
    assert result.age.label is None
    for gender, years in (("female", 25), ("female", 35)):
        summary.add(Item("right", Clip(Path(), "", gender, AgeRange(years, years + 1))), result)
    assert "Labels to review: none of 4" in [table.title for table in tables(summary.to_dict())]
    for gender, years in (("male", 30), (None, 8), (None, 58)):
        summary.add(Item(f"{years}", Clip(Path(), "", gender, AgeRange(years, years + 1))), result)
    listed = [(row["source"], row["question"]) for row in summary.to_dict()["disagreements"]]
    assert listed == [("8", "age"), ("58", "age"), ("30", "gender")]
    balance = next(table for table in tables(summary.to_dict()) if table.title == "Age by clip")
    assert {row[2] for row in balance.rows} == {"too uncertain"}
