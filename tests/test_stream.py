from itertools import cycle

import numpy as np
import pytest
import soxr
from cffi import FFI
from hypothesis import given
from hypothesis import strategies as st
from media import RATE, assert_same_answer, silence

from voicenet_edge import AudioError, UsageError
from voicenet_edge.live.stillness import Stillness
from voicenet_edge.samples import WOMAN


@pytest.fixture(scope="module")
def dialogue(woman, man):
    return np.r_[silence(0.33), woman[: 2 * RATE], silence(1.5), man[: 2 * RATE]]


def events_of(net, samples, rate=RATE, sizes=(1 << 30,)):
    events, start = [], 0
    with net.stream(sample_rate=rate) as stream:
        for size in cycle(sizes):
            events += stream.feed(samples[start : start + size])
            if (start := start + size) >= len(samples):
                return events + stream.flush()
    raise AssertionError


def finals(events):
    return [event for event in events if event.event == "final"]


def test_each_utterance_gets_partials_and_then_a_final(first, dialogue):
    events = events_of(first, dialogue)
    one, two = finals(events)
    assert (one.gender.label, two.gender.label) == ("female", "male")
    assert [one.start, one.end, two.start] == pytest.approx([0.7, 2.3, 4.2], abs=0.35)
    assert events[0].event == "partial"
    assert events[0].at - one.start <= 1
    assert [event.at for event in events] == sorted(event.at for event in events)
    assert all(e.start < e.end <= e.at <= len(dialogue) / RATE for e in events)


@given(
    sizes=st.lists(st.integers(1, 30_000), min_size=1, max_size=6).filter(lambda s: max(s) > 40),
    rate=st.sampled_from([8000, 16000, 44100, 48000]),
    stereo=st.booleans(),
)
def test_chunk_size_changes_nothing(net, dialogue, sizes, rate, stereo):
    samples = soxr.resample(dialogue, RATE, rate)
    samples = np.c_[samples, -samples] if stereo else samples
    assert events_of(net, samples, rate, sizes) == events_of(net, samples, rate) != []


@pytest.mark.parametrize("rate", [16000, 22050])
def test_one_sample_at_a_time_changes_nothing(net, woman, rate):
    samples = soxr.resample(woman[: RATE * 3 // 2], RATE, rate)
    assert events_of(net, samples, rate, [1]) == events_of(net, samples, rate) != []


def test_an_event_comes_as_soon_as_the_audio_reaches_its_at(net, dialogue):
    with net.stream(RATE) as stream:
        times = [
            (event.at, (start + 160) / RATE)
            for start in range(0, len(dialogue), 160)
            for event in stream.feed(dialogue[start : start + 160])
        ]
    assert times
    assert all(at == fed for at, fed in times)


def test_channels_first_chunks_of_any_length(net, dialogue):
    both = np.stack([dialogue, dialogue])
    with net.stream(RATE) as stream:
        parts = np.split(both, [1000, 1002, 1003], axis=1)
        events = [event for part in parts for event in stream.feed(part)] + stream.flush()
    assert events == events_of(net, both.T)


def test_a_stream_and_a_file_agree(net, woman):
    (final,) = finals(events_of(net, woman[: 2 * RATE]))
    assert_same_answer(final, net.classify(woman[: 2 * RATE], RATE), gender=0.005, age=0.03)


def test_an_utterance_ends_after_ten_seconds(net, woman):
    events = finals(events_of(net, np.tile(woman[RATE // 2 : RATE * 3 // 2], 25)))
    assert len(events) == 3
    assert all(9.5 < event.duration <= 10 for event in events[:2])


def test_time_is_exact_past_two_to_the_32_samples(net, woman):
    samples, gap = soxr.resample(woman, RATE, 48000), 48000 * 90_000
    assert gap > 2**32
    with net.stream(48000) as stream:
        stream.skip(gap)
        late = stream.feed(samples) + stream.flush()
        assert stream.position * 48000 == gap + len(samples)
    early = events_of(net, samples, 48000)
    assert [e.at - 90_000 for e in late] == pytest.approx([e.at for e in early], abs=2e-6, rel=0)


def test_a_refused_chunk_loses_nothing(net, dialogue):
    with net.stream(RATE) as stream:
        events = stream.feed(dialogue[:RATE])
        for bad in (np.r_[silence(20), np.nan], np.zeros((100, 2)), "text"):
            with pytest.raises(AudioError):
                stream.feed(bad)
        events += stream.feed(dialogue[RATE:]) + stream.flush()
    assert events == events_of(net, dialogue)
    with pytest.raises(UsageError, match="closed"):
        stream.feed(dialogue)


def test_a_stream_needs_its_rate(net):
    with pytest.raises(AudioError, match="sample_rate"):
        net.stream()


@pytest.mark.parametrize(
    "wrap", [bytes, bytearray, memoryview, lambda b: FFI().buffer(FFI().from_buffer(b))]
)
def test_raw_buffers_are_16_bit_samples_however_they_are_cut(net, woman, wrap):
    samples = (np.c_[woman, woman] * 32767).astype("<i2")
    raw = samples.tobytes()
    with net.stream(RATE, channels=2) as stream:
        parts = [raw[at : at + 4001] for at in range(0, len(raw), 4001)]
        events = [event for part in parts for event in stream.feed(wrap(part))] + stream.flush()
    assert events == events_of(net, samples) != []


def test_tensors_and_audio_dictionaries(net, woman):
    import torch

    tensor = torch.tensor(woman, requires_grad=True)[None]
    dictionary = {"array": woman, "sampling_rate": RATE, "path": "gone.wav"}
    assert net.classify(tensor, RATE) == net.classify(dictionary) == net.classify(woman, RATE)
    assert net.classify({"bytes": WOMAN.read_bytes(), "path": None}) == net.classify(woman, RATE)
    for chunk in (tensor.bfloat16(), dictionary):
        with net.stream(RATE) as stream:
            assert stream.feed(chunk)[-1].gender.label == "female"
    with pytest.raises(AudioError, match="sampling_rate is 16000"):
        net.stream(8000).feed(dictionary)


@pytest.mark.parametrize("room", [0, 1e-3, 3e-2])
def test_a_still_room_is_skipped_and_the_voice_after_it_is_not(first, woman, room, monkeypatch):
    samples = np.r_[silence(60), woman[: 2 * RATE], silence(1)]
    samples += np.random.default_rng(0).normal(0, room, len(samples))
    networks, runs = first.heads.networks, []
    encode = networks.encode
    monkeypatch.setattr(networks, "encode", lambda *given: runs.append(1) or encode(*given))
    (final,) = finals(events_of(first, samples))
    assert len(runs) < 60  # of 315 blocks
    monkeypatch.setattr(Stillness, "holds", lambda *_: False)
    (wanted,) = finals(events_of(first, samples))
    assert_same_answer(final, wanted)
    assert (final.start, final.end) == pytest.approx((wanted.start, wanted.end), abs=0.05)
