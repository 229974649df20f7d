"""All that is in a file is heard, whatever its header says, and nothing else."""

import io
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from media import RATE, Pipe, encoded, written

from voicenet_edge import AudioError
from voicenet_edge.audio import files, wav
from voicenet_edge.audio.chunks import Request
from voicenet_edge.audio.reader import Reader
from voicenet_edge.audio.source import Source

NOISE = np.random.default_rng(0).uniform(-0.5, 0.5, (2 * RATE + 1, 2)).astype("f4")
TAGS = [b"", b"LIST\xd0\7\0\0INFO" + b"x" * 1996, b"id3 \xd0\7\0\0ID3" + b"x" * 1997]


@pytest.fixture(params=["file", "pipe"])
def read(request, monkeypatch):
    """The seconds in some content, and its warnings. A pipe is never small enough to be held."""
    monkeypatch.setattr(files, "_SMALL_PIPE_BYTES", 512)

    def read(content):
        source = Source(content if request.param == "file" else Pipe(content))
        return round(sum(len(c.samples) / c.rate for c in source), 1), source.warnings

    return read


def counted_as(content, size):
    start = content.index(b"data") + 4
    order = ">I" if content[:4] == b"RIFX" else "<I"
    return content[:start] + struct.pack(order, size) + content[start + 4 :]


@given(
    subtype=st.sampled_from(["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "ULAW"]),
    form=st.sampled_from([("WAV", "LITTLE"), ("WAV", "BIG"), ("WAVEX", "LITTLE")]),
    size=st.sampled_from([None, 0, 4800, 0x7FFF_FFFF, 0xFFFF_FFFF]),
    tag=st.sampled_from(TAGS),
    copies=st.integers(1, 3),
)
def test_a_wav_gives_exactly_its_samples(subtype, form, size, tag, copies):
    soundfile.write(file := io.BytesIO(), NOISE, RATE, subtype, form[1], form[0])
    content = file.getvalue() if size is None else counted_as(file.getvalue(), size)
    source = Source((content + tag) * copies)
    wanted = soundfile.read(io.BytesIO(file.getvalue()), dtype="float32")[0]
    np.testing.assert_array_equal(
        np.concatenate([c.samples for c in source]), np.tile(wanted, (copies, 1))
    )
    assert not source.warnings


def test_a_wav_that_wrapped_at_four_gibibytes_is_read_on():
    class Long:
        parts = iter([counted_as(written(NOISE[:0]), 8000), *[bytes(1 << 19)] * 8193, TAGS[1]])

        def read(self, _):
            return next(self.parts, b"")

    reader = Reader(Long())
    chunks = wav.decode_wav(reader, wav.peek_format(reader), Request())
    assert 4 * sum(len(chunk.samples) for chunk in chunks) == 8193 << 19


JOINED = {
    "wav in two formats": lambda x: written(x) + written(np.c_[x, x], 44100, subtype="PCM_24"),
    "adpcm": lambda x: written(x, subtype="IMA_ADPCM") * 2,
    "flac": lambda x: written(x, kind="FLAC") * 2,
    "flac in two formats": lambda x: written(x, kind="FLAC") + written(x, 48000, "FLAC"),
    "one ogg twice": lambda x: written(x, kind="OGG") * 2,
    "vorbis, then opus": lambda x: (
        written(x, 8000, "OGG") + encoded(x, "ogg", "libopus", layout="stereo")
    ),
}


@pytest.mark.parametrize("name", JOINED)
def test_joined_files_are_read_to_the_end(read, woman, name):
    assert read(JOINED[name](woman[: 2 * RATE])) == (pytest.approx(4, abs=0.11), set())


def test_a_joined_file_that_is_cut_in_its_header_loses_nothing_before_it(read, woman):
    content = written(woman[: 2 * RATE], kind="FLAC")
    assert read(content + content[:30]) == (2, {"damaged"})


def test_a_wrong_block_alignment_is_not_believed(read):
    content = bytearray(written(NOISE))
    content[32] = 2
    assert read(bytes(content)) == (2, set())


@pytest.mark.parametrize("counted", [0, RATE, 4 * RATE - 5000])
def test_a_flac_that_undercounts_is_read_to_the_end(read, woman, counted):
    content = bytearray(written(woman[: 4 * RATE], kind="FLAC"))
    content[22:26] = counted.to_bytes(4)
    assert read(bytes(content)) == (4, set())


def test_a_flac_that_starts_inside_a_frame(net, woman):
    assert net.classify(written(woman, 44100, "FLAC")[20_000:]).gender.label == "female"


def vbri(samples):
    content = bytearray(encoded(samples, "mp3", "libmp3lame", 32000, "stereo", id3v2_version="0"))
    frames = len(samples) * 2 // 1152
    content[36:62] = b"VBRI" + struct.pack(">HHHII8x", 1, 0, 75, len(content), frames)
    return bytes(content)


WHOLE = {
    "vbri": vbri,
    **{kind: lambda x, kind=kind: written(x, kind=kind) for kind in ("NIST", "AU", "CAF", "W64")},
    "mkv": lambda x: encoded(x, "matroska", "aac", video=True),
    "ogg": lambda x: written(x, kind="OGG"),
}


@pytest.mark.parametrize("name", WHOLE)
def test_a_cut_is_noticed(read, woman, name):
    content = WHOLE[name](woman)
    assert read(content) == (pytest.approx(7.2, abs=0.11), set())
    assert read(content[: len(content) // 4 * 2])[1] == {"truncated"}


def test_cover_art_is_never_decoded(woman, tmp_path):
    def chunk(name, data):
        return (
            struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
        )

    packer = zlib.compressobj(1)
    rows = b"".join(packer.compress(bytes(1 + 3 * 8000)) for _ in range(8000)) + packer.flush()
    size = chunk(b"IHDR", struct.pack(">IIBBBBB", 8000, 8000, 8, 2, 0, 0, 0))
    picture = (
        b"\0image/png\0\3\0\x89PNG\r\n\x1a\n" + size + chunk(b"IDAT", rows) + chunk(b"IEND", b"")
    )
    frame = b"APIC" + struct.pack(">IH", len(picture), 0) + picture
    tag = b"ID3\3\0\0" + bytes(len(frame) >> shift & 127 for shift in (21, 14, 7, 0)) + frame
    (tmp_path / "art.mp3").write_bytes(tag + written(woman, kind="MP3"))
    program = (
        "import sys; from voicenet_edge import VoiceNet;"
        "print(VoiceNet().classify(sys.argv[1]).status);"
        "from voicenet_edge.bench.system import peak_memory_mb; print(peak_memory_mb())"
    )
    status, megabytes = subprocess.check_output(
        [sys.executable, "-c", program, tmp_path / "art.mp3"]
    ).split()
    assert (status, float(megabytes) < 160) == (b"ok", True)


@pytest.mark.parametrize(("start", "cause"), [(b"PK\3\4", "zip archive"), (b"PAR1", "Parquet")])
def test_an_archive_is_not_taken_for_one_recording(net, woman, start, cause):
    with pytest.raises(AudioError, match=cause):
        net.classify(start + written(woman, kind="MP3"))
