"""True times, sound tracks and channels."""

import io
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from media import RATE, Pipe, json_lines, muxed, silence, voicenet, written
from praatio import textgrid

from voicenet_edge import AudioError, UsageError
from voicenet_edge.audio.source import Source
from voicenet_edge.timeline import write_rttm, write_textgrid
from voicenet_models import FIRST_BUNDLE

CONTAINERS = [("mp4", "aac"), ("matroska", "flac"), ("mpegts", "mp2"), ("matroska", "libopus")]


@pytest.fixture(scope="module")
def her(woman):
    return woman[5000:][: 3 * RATE]


@pytest.fixture(scope="module")
def him(man):
    return man[5000:][: 3 * RATE]


def turns(timeline):
    return [(e.gender.label, e.channel, pytest.approx(e.start, abs=0.35)) for e in timeline]


@given(
    form=st.sampled_from(CONTAINERS),
    late=st.sampled_from([0, 0.5, 4, 61.3]),
    gap=st.sampled_from([0.4, 2, 5, 900]),
    piped=st.booleans(),
)
def test_turns_are_at_the_times_that_a_player_shows(first, her, him, form, late, gap, piped):
    content = muxed(*form, [[(late, him), (late + 3 + gap, her)]], video=True)
    timeline = first.segment(Pipe(content) if piped else content)
    events = list(timeline)
    assert [event.gender.label for event in events] == ["male", "female"]
    edges = events[0].start, events[1].end, timeline.speaking_time.duration
    assert edges == pytest.approx([late, late + 6 + gap, late + 6 + gap], abs=0.35)
    assert timeline.speaking_time.warnings == ()
    assert sum(timeline.speaking_time.gaps.values()) == pytest.approx(
        edges[2] - timeline.speaking_time.speech_seconds, abs=0.1
    )


def test_a_gap_of_days_costs_nothing_and_counts_against_no_limit(first, her, him):
    content = muxed("webm", "libopus", [[(0, him), (30 * 86400, her)]])
    tracemalloc.start()
    assert turns(first.segment(content)) == [("male", None, 0), ("female", None, 30 * 86400)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    result = first.classify(content, max_seconds=7)
    assert (peak < 2e7, result.warnings, round(result.duration)) == (
        True,
        ("mixed",),
        30 * 86400 + 3,
    )
    assert first.explain(content).moments_seconds[-1][0] > 30 * 86400


def test_a_broadcast_is_followed_over_a_wrap_a_new_pid_and_a_new_clock(first, her, him):
    wrap = 2**33 / 90_000
    parts = [(wrap - 2, him, "256"), (wrap + 4, her, "300"), (50_000, him, "300")]
    content = b"".join(
        muxed(
            "mpegts",
            "mp2",
            [[(start, samples)]],
            mpegts_start_pid=pid,
            mpegts_copyts="1",
            tables_version=str(n),
        )
        for n, (start, samples, pid) in enumerate(parts)
    )
    assert turns(first.segment(content)) == [
        ("male", None, 0),
        ("female", None, 6),
        ("male", None, 9),
    ]


@given(
    form=st.sampled_from([*CONTAINERS, ("mxf", "pcm_s16le")]),
    starts=st.tuples(*[st.sampled_from([0, 1.5, 30])] * 3),
    seed=st.integers(0, 9),
)
def test_tracks_are_heard_side_by_side_each_at_its_time(form, starts, seed):
    starts = (0, 0, 0) if form[0] == "mxf" else starts  # which has no timestamps
    time = np.arange(2 * RATE, dtype="f4") / RATE
    tones = [0.3 * np.sin(2 * np.pi * (300 + 200 * n + seed) * time) for n in range(3)]
    tracks = [
        [(0, silence(0.1)), (0.1 + start, np.r_[silence(0.1), tone])]
        for start, tone in zip(starts, tones, strict=True)
    ]
    rate = 48000 if form[0] == "mxf" else RATE
    reached, loud = 0, [[], [], []]
    for rate_now, samples, gap in Source(muxed(*form, tracks, rate, video=True)):
        for track, column in enumerate(samples.T):
            loud[track] += (reached + gap + np.flatnonzero(abs(column) > 0.2) / rate_now).tolist()
        reached += gap + len(samples) / rate_now
    spans = [(min(times), max(times)) for times in loud]
    np.testing.assert_allclose(spans, [(s + 0.2, s + 2.2) for s in starts], atol=0.26)


def test_a_silent_first_track_hides_nothing_and_one_can_be_chosen(first, her, him):
    content = muxed("matroska", "flac", [[(0, silence(3))], [(0, her)]])
    assert first.classify(content).gender.label == "female"
    assert first.classify(content, track=1).status == "no_speech"
    both = muxed("matroska", "flac", [[(0, her)], [(3, him)]])
    assert first.classify(both).warnings == ("mixed",)
    assert first.classify(both, track=2).gender.label == "male"
    for content in (both, written(her)):
        with pytest.raises(AudioError, match="no sound track 3"):
            first.classify(content, track=3)


@pytest.mark.parametrize(
    "marks", [[("fra", "original"), ("eng", "default")], [("eng", "comment"), ("eng", "original")]]
)
def test_of_alternative_tracks_the_default_is_heard_and_that_is_said(first, her, him, marks):
    content = muxed(
        "matroska", "flac", [[(0, him)], [(0, her)]], marks=marks, default_mode="passthrough"
    )
    result = first.classify(content)
    assert (result.gender.label, result.warnings) == ("female", ("other_tracks",))
    assert "--track" in voicenet("classify", "-", stdin=content).stderr


@pytest.mark.parametrize("kind", ["WAVEX", "FLAC"])
def test_loud_sound_in_the_front_pair_does_not_drown_the_centre(first, her, kind):
    channels = np.zeros((len(her), 6), "f4")
    channels[:, :2] = np.random.default_rng(0).normal(0, 3 * her.std(), (len(her), 2))
    channels[:, 2] = her
    assert first.classify(written(channels / 4, kind=kind)).gender.label == "female"
    assert first.classify(channels, RATE).status == "no_speech"  # an array has no layout


@pytest.fixture(scope="module")
def call(her, him):
    """He speaks on the left from 0 s and from 8 s, and she on the right from 2 s."""
    return np.c_[np.r_[him, silence(5), him], np.r_[silence(2), her, silence(6)]]


def test_channels_one_at_a_time(first, call):
    each = first.classify(written(call), channel="each")
    assert [(r.channel, r.gender.label) for r in each] == [(1, "male"), (2, "female")]
    assert [first.classify(written(call), channel=n) for n in (1, 2)] == each
    done = voicenet(
        "classify", "-", "--channel=each", "--format=jsonl", stdin=written(call), model=FIRST_BUNDLE
    )
    assert json_lines(done.stdout) == [{**r.to_dict(), "source": "-"} for r in each]
    with pytest.raises(AudioError, match="no channel 3: it has 2"):
        first.classify(call, RATE, channel=3)
    with pytest.raises(UsageError, match="from 1"):
        first.classify(call, RATE, channel=0)
    with first.stream(RATE, channel=2) as stream:
        final = (stream.feed(call) + stream.flush())[-1]
    assert (final.channel, final.gender.label) == (2, "female")


@pytest.mark.parametrize("echo", [0, 0.02])
@pytest.mark.parametrize("gain", [1, 0.2])
def test_the_sides_of_a_call_are_not_blended_nor_heard_twice(first, call, echo, gain):
    heard = call * [1, gain]
    heard += echo * np.roll(heard[:, ::-1], RATE // 10, axis=0)
    assert turns(first.segment(heard, RATE)) == [("male", 1, 0), ("female", 2, 2), ("male", 1, 8)]


def test_a_mix_in_stereo_is_heard_once(first, her, him):
    mix = np.r_[np.outer(her, [1, 0.4]), np.outer(him, [-0.5, 1])]
    assert turns(first.segment(mix, RATE)) == [("female", None, 0), ("male", None, 3)]
    assert len(turns(first.segment(mix, RATE, channel="each"))) == 4


def test_other_tools_are_told_the_channel(first, call, tmp_path):
    write_rttm(first.segment(call, RATE), text := io.StringIO())
    assert [line.split()[2] for line in text.getvalue().splitlines()] == ["1", "2", "1"]
    with (tmp_path / "grid").open("w") as file:
        write_textgrid(first.segment(call, RATE), file)
    grid = textgrid.openTextgrid(str(tmp_path / "grid"), includeEmptyIntervals=False)
    assert [entry.label for entry in grid.getTier("gender 2").entries] == ["female"]
