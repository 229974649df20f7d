"""What a file's first and last bytes say about it, before any decoder is chosen."""

import re

from voicenet_edge.audio.reader import Markers

HEAD_BYTES = 8192

WAV_STARTS = [re.compile(rb"RIF[FX]....WAVE", re.S)]
_FLAC_STARTS = [re.compile(rb'fLaC[\0\x80]\0\0"')]
_OGG_STARTS = [re.compile(rb"OggS\0\x02\0{8}")]
_PACKED = {
    "a zip archive": rb"PK\x03\x04",
    "a tar archive": rb".{257}ustar",
    "a compressed archive": rb"\x1f\x8b\x08|BZh\d1AY|\xfd7zXZ",
}
# A program that writes to a pipe cannot know the size, and puts a number near 2 or 4 GiB.
_PLACEHOLDER_SIZES = (range(0x7F00_0000, 0x8000_1000), range(0xFFFF_0000, 0x1_0000_0000))


def is_wav(head: bytes) -> bool:
    return head[:4] in (b"RIFF", b"RIFX", b"RF64", b"BW64") and head[8:12] == b"WAVE"


def is_aiff(head: bytes) -> bool:
    return head[:4] == b"FORM" and head[8:12] in (b"AIFF", b"AIFC")


def is_mp4(head: bytes) -> bool:
    return head[4:8] in (b"ftyp", b"wide", b"mdat")


def needs_seeking(head: bytes) -> bool:
    """Whether the index may come after the sound."""
    return is_mp4(head) or head[:4] == b"caff"


def packed_as(head: bytes) -> str | None:
    return next((kind for kind, magic in _PACKED.items() if re.match(magic, head, re.S)), None)


def id3_bytes(head: bytes) -> int:
    """The size of a tag in front of the file, which can be megabytes of cover art."""
    if not re.match(rb"ID3[\x02-\x04]\0.[\0-\x7f]{4}", head, re.S):
        return 0
    return 10 + sum(byte << 7 * place for place, byte in enumerate(head[9:5:-1]))


def joints(head: bytes) -> tuple[int, Markers]:
    """The start of a like file that was joined on, after the bytes of this one to pass first."""
    if head[:4] == b"OggS":  # each of its own streams starts in that way too
        later = re.search(rb"OggS\0[\0\x01\x04]", head)
        return later.start() if later else 1, _OGG_STARTS
    return 1, _FLAC_STARTS if head[:4] == b"fLaC" else WAV_STARTS if is_wav(head) else []


def is_placeholder(size: int) -> bool:
    return size >= 1 << 62 or any(size in sizes for sizes in _PLACEHOLDER_SIZES)


def promised_bytes(head: bytes) -> int:
    """The size that the header gives the file, or 0."""
    size = 0
    if is_aiff(head) or is_wav(head):
        # The count should leave out the first 8 bytes, but some writers include them.
        size = int.from_bytes(head[4:8], "big" if head[:4] in (b"FORM", b"RIFX") else "little")
    elif head[:4] == b"riff":  # Wave64
        size = int.from_bytes(head[16:24], "little")
    elif head[:4] == b".snd":
        size = int.from_bytes(head[8:12])
    elif head[:4] == b"caff" and (data := re.search(rb"data(\0\0.{6})", head, re.S)):
        size = data.end() + int.from_bytes(data[1])
    elif segment := re.match(
        rb"\x1aE\xdf\xa3.{,100}?\x18S\x80g\x01(\0.{6})", head, re.S
    ):  # Matroska
        size = segment.end() + int.from_bytes(segment[1])
    elif head[:7] == b"NIST_1A" and b"embedded-" not in head[:1024]:  # SPHERE, not compressed
        counts = dict(re.findall(rb"(\w+) -i (\d{1,18})\b", head[:1024]))
        size = int(counts.get(b"sample_count", 0)) * int(counts.get(b"sample_n_bytes", 0))
        size *= int(counts.get(b"channel_count", 1))
    return 0 if is_placeholder(size) else size


def is_cut_short(head: bytes, tail: bytes, size: int) -> bool:
    if head[:4] != b"OggS":
        return promised_bytes(head) > size + 1
    page = tail[max(tail.rfind(b"OggS\0"), 0) :]
    if len(page) < 27:
        return True
    body = 27 + page[26]
    return not page[5] & 4 or len(page) < body + sum(page[27:body])


def counts_all_its_sound(head: bytes, tail: bytes, size: int) -> bool:
    """Whether libsndfile, which stops where the header says, would read a whole file to its end."""
    if head[:4] == b"fLaC":
        block, total = int.from_bytes(head[10:12]), int.from_bytes(head[21:26]) & (1 << 36) - 1
        if not (block and 0 < total <= block * 0x10FFFF):
            return False
        # A frame's number is written as UTF-8 would write it.
        last, following = (
            re.search(rb"\xff\xf8.." + re.escape(chr(n).encode(errors="surrogatepass")), tail, re.S)
            for n in ((total - 1) // block, (total - 1) // block + 1)
        )
        return bool(last) and not following
    if is_wav(head):
        return size - 9 <= promised_bytes(head)
    return head[:4] == b"OggS" or is_aiff(head)


def has_flac_frames(data: bytes) -> bool:
    """Whether two headers of one form, with numbers that follow each other, lie in it."""
    found = re.findall(rb"\xff\xf8(..)([\0-\x7f]|[\xc2-\xf3][\x80-\xbf]{1,3})", data, re.S)
    frames = {(form, ord(number.decode(errors="replace")[0])) for form, number in found}
    return any((form, number + 1) in frames for form, number in frames)


def why_unreadable(head: bytes) -> str:
    """The likeliest reason that no decoder took a file."""
    if not re.search(rb"[\x00-\x08\x0e-\x1f]", head):
        if re.search(rb"(?i)#EXTM3U|\[playlist\]|ffconcat|<MPD|\w://", head):
            return "it is a playlist or other text, not audio, and nothing is ever fetched"
        return "it is a text file, not audio"
    if is_mp4(head):
        return "it is an MP4 file that is damaged, or was cut short before its index"
    return "it is not audio in a format that FFmpeg knows, or its header is damaged"
