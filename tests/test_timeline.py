import io
import json
import shutil
import tracemalloc
from itertools import pairwise

import numpy as np
import pandas
import parselmouth
import pytest
import soundfile
import soxr
from media import RATE, encoded, json_lines, silence, voicenet, written
from praatio import textgrid
from pyannote.database.util import load_rttm

from voicenet_edge import VoiceNet
from voicenet_edge.timeline import write_textgrid
from voicenet_models import FIRST_BUNDLE


def said(samples, start, end):
    return samples[round(start * RATE) : round(end * RATE)]


def tune(seconds):
    notes = np.repeat(
        220 * 2 ** (np.random.default_rng(0).integers(12, size=4 * seconds) / 12), RATE // 4
    )
    phase, decay = (
        2 * np.pi * notes.cumsum() / RATE,
        np.exp(-12 * (np.arange(len(notes)) / RATE % 0.25)),
    )
    return (0.1 * decay * sum(np.sin(n * phase) / n for n in range(1, 6))).astype("f4")


@pytest.fixture(scope="module")
def talk(woman, man):
    """A woman to 3.5 s, a man to 7 s with no pause, silence to 10 s, then the woman."""
    return np.concatenate(
        [said(woman, 0.3, 3.8), said(man, 0.3, 3.8), silence(3), said(woman, 3, 6)]
    )


@pytest.fixture(scope="module")
def programme(talk, tmp_path_factory):
    path = tmp_path_factory.mktemp("programme") / "the $news$.wav"
    soundfile.write(path, talk, RATE)
    return path


@pytest.mark.parametrize("has_voice_space", [True, False])
def test_turns_are_split_where_the_gender_changes_with_no_pause(talk, has_voice_space, tmp_path):
    description = json.loads((FIRST_BUNDLE / "bundle.json").read_text())
    if not has_voice_space:
        del description["checksums"]["voices.npy"]
    shutil.copytree(FIRST_BUNDLE, tmp_path, dirs_exist_ok=True)
    (tmp_path / "bundle.json").write_text(json.dumps(description))
    net = VoiceNet(tmp_path)
    events = list(net.segment(talk, RATE))
    assert [event.gender.likeliest for event in events] == ["female", "male", "female"]
    edges = [time for event in events for time in (event.start, event.end)]
    assert edges == pytest.approx([0, 3.5, 3.5, 7, 10, 13], abs=0.45)
    assert all(event.event == "final" and event.at >= event.end for event in events)


def test_and_between_two_men(first, man):
    deeper = soxr.resample(said(man, 0.3, 3.3), RATE * 0.82, RATE)
    one, two = first.segment(np.concatenate([said(man, 0.3, 3.8), deeper]), RATE)
    assert one.gender.label == two.gender.label == "male"
    assert one.end == two.start == pytest.approx(3.5, abs=0.45)


def test_music_is_left_out_and_speech_over_it_is_kept(net, woman):
    music = tune(24)
    assert not list(net.segment(music, RATE))
    music[10 * RATE :][: len(woman)] += woman * (3 * music.std() / woman.std())
    timeline = net.segment(music, RATE)
    events = list(timeline)
    assert events[0].start > 9.5 and events[-1].end < 10.5 + len(woman) / RATE
    assert timeline.speaking_time.gender["female"] > 0.8 * len(woman) / RATE


def test_a_long_talk_takes_constant_memory_and_no_event_passes_ten_seconds(first, man):
    def peak(repeats):
        content, reached = written(np.tile(said(man, 0.3, 3.8), repeats)), None
        tracemalloc.start()
        timeline = first.segment(content)
        for event in timeline:
            assert event.duration <= 10 and reached in (None, event.start)
            reached = event.end
        assert timeline.speaking_time.gender["male"] == pytest.approx(3.5 * repeats, abs=0.5)
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(200) < 1.2 * peak(30)


def test_times_hold_where_the_format_changes(net, woman):
    parts = [encoded(said(woman, 0.3, 1.35), "adts", "aac", rate) for rate in (48000, 32000)]
    timeline = net.segment(b"".join(parts * 10))
    events = list(timeline)
    assert len(events) == 20
    assert all(before.end <= after.start for before, after in pairwise(events))
    assert events[-1].start == pytest.approx(0.95 * timeline.speaking_time.duration, abs=0.3)


def test_json_lines_end_with_the_speaking_times(first, programme, tmp_path):
    done = voicenet(
        "segment",
        programme,
        "--format",
        "jsonl",
        "--plot",
        tmp_path / "who.png",
        model=FIRST_BUNDLE,
    )
    *events, summary = json_lines(done.stdout)
    assert events == [event.to_dict() for event in first.segment(programme)]
    assert (summary["event"], summary["duration"]) == ("summary", 13)
    assert summary["gender"] == pytest.approx({"female": 6.5, "male": 3.5, "unsure": 0}, abs=0.5)
    assert summary["female_share"] == pytest.approx(0.65, abs=0.03)
    assert (tmp_path / "who.png").read_bytes().startswith(b"\x89PNG")
    assert "gender: unsure" in voicenet("segment", "-", stdin=programme.read_bytes()).stdout


def read_rttm(path):
    ((name, annotation),) = load_rttm(path).items()
    assert name == "the__news_"
    return [(s.start, s.end, label) for s, _, label in annotation.itertracks(yield_label=True)]


def read_textgrid(path):
    assert parselmouth.praat.call(parselmouth.read(str(path)), "Get number of tiers") == 2
    return textgrid.openTextgrid(str(path), includeEmptyIntervals=False).getTier("gender").entries


def read_audacity(path):
    return pandas.read_csv(path, sep="\t", header=None).replace(",.*", "", regex=True).values


def read_csv(path):
    return pandas.read_csv(path)[["start", "end", "gender_label"]].values


@pytest.mark.parametrize("read", [read_rttm, read_textgrid, read_audacity, read_csv])
def test_other_tools_read_the_timeline_back(net, programme, tmp_path, read):
    done = voicenet("segment", programme, "--format", read.__name__.removeprefix("read_"))
    (tmp_path / "timeline").write_text(done.stdout)
    spans = [(round(a, 3), round(b, 3), label) for a, b, label in read(tmp_path / "timeline")]
    assert spans == [(e.start, e.end, e.gender.label) for e in net.segment(programme)]
    assert "Speaking time" in done.stderr


def test_silence_gives_an_empty_timeline_and_a_bad_file_its_cause(net, tmp_path):
    write_textgrid(net.segment(silence(2), RATE), text := io.StringIO())
    (tmp_path / "empty").write_text(text.getvalue())
    assert not read_textgrid(tmp_path / "empty")
    done = voicenet("segment", tmp_path / "missing.wav", "--format", "rttm")
    assert (done.returncode, done.stdout, "missing.wav" in done.stderr) == (1, "", True)
