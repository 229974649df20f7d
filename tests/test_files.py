import io
import socket
import subprocess
import tracemalloc

import numpy as np
import pytest
from media import RATE, Pipe, assert_same_answer, encoded, silence, written

from voicenet_edge import AudioError, VoiceNetError
from voicenet_edge.samples import WOMAN

SUBTYPES = ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW", "IMA_ADPCM")
FORMATS = {
    **{f"wav {name}": lambda x, name=name: written(x, subtype=name) for name in SUBTYPES},
    **{
        kind.lower(): lambda x, kind=kind: written(x, 44100, kind)
        for kind in ("FLAC", "AIFF", "OGG", "MP3", "CAF", "AU", "W64", "RF64")
    },
    **{f"{rate} Hz": lambda x, rate=rate: written(x, rate) for rate in (22050, 48000, 192000)},
    "opus": lambda x: encoded(x, "ogg", "libopus"),
    "m4a": lambda x: encoded(x, "ipod", "aac", 44100, "stereo"),
    "alac": lambda x: encoded(x, "ipod", "alac"),
    "aac": lambda x: encoded(x, "adts", "aac"),
    "webm": lambda x: encoded(x, "webm", "libopus"),
    "browser webm": lambda x: encoded(x, "webm", "libopus", live=True),
    "streamed wav": lambda x: encoded(x, "wav", "pcm_s16le", 96000, live=True),
    "streamed flac": lambda x: encoded(x, "flac", "flac", live=True),
    "wavpack": lambda x: encoded(x, "wv", "wavpack"),
    "mp4 video": lambda x: encoded(x, "mp4", "aac", video=True),
    "mkv video in 7.1": lambda x: encoded(x, "matroska", "aac", layout="7.1", video=True),
    "broadcast": lambda x: encoded(x, "mpegts", "ac3", layout="5.1(side)"),
    "16 channels": lambda x: written(np.tile(x[:, None], 16), kind="CAF"),
}


@pytest.fixture(scope="module")
def clean(net):
    return net.classify(WOMAN)


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_answer_under_any_name(net, woman, clean, name, tmp_path):
    content = FORMATS[name](woman)
    sources = [content, io.BytesIO(content), Pipe(content)]
    for wrong_name in ("clip.wav", "clip.raw", "clip.txt"):
        sources.append(tmp_path / wrong_name)
        sources[-1].write_bytes(content)
    for source in sources:
        result = net.classify(source)
        assert_same_answer(result, clean)
        assert result.duration == pytest.approx(clean.duration, abs=0.15)
        assert result.warnings == ()


def test_narrowband_files_keep_their_gender(net, woman, needs, tmp_path):
    assert net.classify(written(woman, 8000)).gender.label == "female"
    needs("sox")
    subprocess.run(["sox", WOMAN, "-r8000", "-C7", tmp_path / "call.amr-nb"], check=True)
    result = net.classify(tmp_path / "call.amr-nb")
    assert (result.gender.label, result.warnings) == ("female", ())


FAULTS = {
    "opposite phase": lambda x: np.c_[x, -x],
    "dead left channel": lambda x: np.c_[0 * x, x],
    "dead right channel": lambda x: np.c_[x, 0 * x],
    "offset": lambda x: 0.1 * x + 0.5,
    "clipping": lambda x: np.clip(4 * x, -1, 1),
    "very quiet": lambda x: x / 200,
    "long silence first": lambda x: np.r_[silence(120.07), x],
    "long hiss first": lambda x: np.r_[np.random.default_rng(0).normal(0, 1e-3, 60 * RATE), x],
}


@pytest.mark.parametrize("rate", [16000, 44100])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_flawed_take_gives_the_clean_answer(first, woman, fault, rate):
    clean = first.classify(WOMAN)
    result = first.classify(written(FAULTS[fault](woman), rate))
    assert_same_answer(result, clean)
    assert result.speech_seconds == pytest.approx(clean.speech_seconds, abs=0.6)


@pytest.mark.parametrize(
    "name", ["wav PCM_16", "192000 Hz", "aiff", "rf64", "flac", "mp3", "ogg", "opus", "webm"]
)
@pytest.mark.parametrize("wrap", [bytes, Pipe])
def test_a_truncated_file_gives_what_it_holds_and_says_so(net, woman, name, wrap):
    content = FORMATS[name](woman)
    result = net.classify(wrap(content[: len(content) * 6 // 10 + 1]))
    assert (result.gender.label, result.warnings) == ("female", ("truncated",))
    assert 3 < result.duration < 5


def test_chained_ogg_and_a_change_of_format_are_read_to_the_end(net, woman, clean):
    for content in (
        encoded(woman, "ogg", "libopus") + encoded(woman, "ogg", "libopus"),
        encoded(woman, "adts", "aac") + encoded(woman, "adts", "aac", 32000, "stereo"),
    ):
        result = net.classify(content)
        assert_same_answer(result, clean)
        assert result.duration == pytest.approx(2 * clean.duration, abs=0.3)


@pytest.mark.parametrize("name", ["mp3", "flac", "opus", "wav PCM_16"])
@pytest.mark.parametrize("tag", [b"TAG" + b"A title".ljust(125, b"\0"), b"APETAGEX" + bytes(900)])
def test_a_tag_at_the_end_is_not_damage(net, woman, name, tag):
    result = net.classify(FORMATS[name](woman) + tag)
    assert (result.gender.label, result.warnings) == ("female", ())


def test_a_wav_whose_recorder_died_before_writing_its_sizes_is_read(net, woman, clean):
    content = bytearray(written(woman))
    content[4:8], content[40:44] = (36).to_bytes(4, "little"), bytes(4)
    assert_same_answer(net.classify(content), clean)


def test_a_wav_with_no_samples_is_too_short(net):
    assert net.classify(written(silence(0))).status == "too_short"


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda x: b"", "empty"),
        (lambda x: b"Minutes of the meeting\n" * 300, "text file"),
        (lambda x: bytes(range(256)) * 9, "not audio"),
        (lambda x: encoded(x, "mp4", None, video=True), "no sound track"),
        (lambda x: encoded(x, "ipod", "aac")[:20000], "cut short"),
        (lambda x: written(x, 2000), "2000 Hz"),
        (lambda x: written(np.zeros((900, 300))), "300 channels"),
        (lambda x: written(np.r_[x, np.nan], subtype="FLOAT"), "NaN"),
    ],
)
def test_an_unusable_file_gets_its_cause(net, woman, make, cause, tmp_path):
    (tmp_path / "clip.wav").write_bytes(make(woman))
    with pytest.raises(AudioError, match=f"clip.wav: .*{cause}"):
        net.classify(tmp_path / "clip.wav")


def test_a_wrong_path_or_handle_gets_its_cause(net, tmp_path):
    closed, at_its_end = io.BytesIO(), io.BytesIO()
    at_its_end.write(WOMAN.read_bytes())
    closed.close()
    for source, cause in (
        (tmp_path / "absent.wav", "No such file"),
        (tmp_path, "directory|denied"),
        ("a\0b", "not a valid path"),
        (io.StringIO("x"), '"rb"'),
        (closed, "closed"),
        (at_its_end, "seek"),
    ):
        with pytest.raises(AudioError, match=cause):
            net.classify(source)


def test_nothing_that_a_playlist_names_is_opened(net, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.flac").write_bytes(WOMAN.read_bytes())
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        for text in (
            f"#EXTM3U\n#EXT-X-TARGETDURATION:5\n#EXTINF:5,\n{url}\n#EXT-X-ENDLIST\n",
            f"[playlist]\nFile1={url}\n",
            "ffconcat version 1.0\nfile other.flac\n",
        ):
            (tmp_path / "list.m3u8").write_text(text)
            with pytest.raises(AudioError, match="playlist"):
                net.classify("list.m3u8")
        with pytest.raises(AudioError, match="URL"):
            net.classify(url)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("kind", ["WAV", "AU"])
def test_memory_does_not_grow_with_the_file(net, woman, kind):
    def peak(repeats):
        content = written(np.tile(woman, repeats), kind=kind)
        tracemalloc.start()
        assert net.classify(content).status == "ok"
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(5) > peak(50) - 500_000


@pytest.mark.parametrize("name", ["wav PCM_16", "flac", "mp3", "opus", "m4a", "webm"])
def test_damage_gives_a_result_or_our_error(net, woman, name):
    content, rng, outcomes = FORMATS[name](woman[: 2 * RATE]), np.random.default_rng(1), set()
    for turn in range(20):
        damaged = np.frombuffer(content, np.uint8).copy()
        damaged[rng.integers(len(damaged) if turn % 2 else 60, size=6)] = rng.integers(256, size=6)
        try:
            outcomes.add(net.classify(damaged.tobytes()).status)
        except VoiceNetError:
            outcomes.add("refused")
    assert "ok" in outcomes


def test_a_title_that_is_not_utf_8_is_no_obstacle(net, woman):
    content = encoded(woman, "matroska", "libopus")
    assert b"Lavf" in content
    assert net.classify(content.replace(b"Lavf", b"L\xe9\xfff")).gender.label == "female"


def test_packets_that_cannot_be_decoded_are_left_out_and_flagged(net, woman, clean):
    content = bytearray(encoded(woman, "ipod", "aac"))
    content[len(content) // 2 : len(content) // 2 + 3000] = bytes([255]) * 3000
    result = net.classify(bytes(content))
    assert (result.gender.label, result.warnings) == ("female", ("damaged",))
    assert clean.duration - 1 < result.duration < clean.duration + 0.1
