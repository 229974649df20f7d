"""Which speakers teach the model, and which are held out to calibrate it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from voicenet_edge.corpus.acoustics import Sound, read_sounds
from voicenet_edge.corpus.manifest import Clip, read_manifest
from voicenet_edge.errors import DataError
from voicenet_edge.labels import HEADS, AgeGroups
from voicenet_training.config import Config
from voicenet_training.data.sources import Sources

_DEV_SHARE = 0.1  # of speakers, where the manifest names no dev split
_FEWEST_TO_LEND = 3
_MOST_LENT = 0.2  # of a group's training speakers


@dataclass(frozen=True)
class Splits:
    """The test split is only for the report, once the bundle is finished."""

    train: list[Clip]
    dev: list[Clip]
    test: list[Clip]
    train_sounds: list[Sound]
    dev_sounds: list[Sound]
    test_sounds: list[Sound]
    ages: AgeGroups


def read_splits(sources: Sources, config: Config) -> Splits:
    ages = config.age_groups
    train, dev, test = split_clips([read_manifest(path, ages) for path in sources.data], config)
    by_manifest = [split_sounds(read_sounds(path)) for path in sources.noise]
    sounds = [[sound for parts in by_manifest for sound in parts[n]] for n in range(3)]
    check_files(
        [clip.path for clip in (*train, *dev, *test)] + [s.path for part in sounds for s in part]
    )
    return Splits(train, dev, test, sounds[0], sounds[1], sounds[2], ages)


def check_labels(splits: Splits, inherits_calibration: bool) -> None:
    for name, clips in (("train", splits.train), ("dev", splits.dev)):
        known = [any(clip.truth(head, splits.ages) for clip in clips) for head in HEADS]
        if not (any if inherits_calibration else all)(known):
            raise DataError(
                f"the {name} split has too few speakers with labels: training needs genders and "
                f"ages, and --from a calibrated checkpoint needs either"
            )


def check_files(paths: Sequence[Path]) -> None:
    if missing := [path for path in paths if not path.is_file()]:
        raise DataError(f"{len(missing)} listed files do not exist; the first is {missing[0]}")


def stated_splits(clips: Sequence[Clip]) -> dict[str, str]:
    """The split of each speaker whose rows name one."""
    split_of: dict[str, str] = {}
    for clip in clips:
        if not clip.speaker and clip.split not in (None, "train"):
            raise DataError(f"{clip.path} has no speaker, so it can only be in the train split")
        if (
            clip.speaker
            and clip.split
            and split_of.setdefault(clip.speaker, clip.split) != clip.split
        ):
            raise DataError(
                f"speaker {clip.speaker} is in both {split_of[clip.speaker]} and {clip.split}; "
                f"a speaker belongs to one split"
            )
    return split_of


def split_clips(
    manifests: Sequence[Sequence[Clip]], config: Config
) -> tuple[list[Clip], list[Clip], list[Clip]]:
    """Train, dev and test. A further manifest does not move the speakers of the earlier ones."""
    clips = [clip for manifest in manifests for clip in manifest]
    split_of, settled = stated_splits(clips), {""}
    for manifest in manifests:
        _hold_out([clip for clip in manifest if clip.speaker not in settled], split_of, config)
        settled |= {clip.speaker for clip in manifest}
    train, dev, test = (
        [clip for clip in clips if split_of.get(clip.speaker, "train") == name]
        for name in ("train", "dev", "test")
    )
    return train, dev, test


def _hold_out(clips: Sequence[Clip], split_of: dict[str, str], config: Config) -> None:
    """Makes the splits that the clips lack, and lends speakers to age groups that dev lacks."""
    stated, data = {split_of.get(clip.speaker) for clip in clips} - {None}, config.data
    dev_share = 0 if "dev" in stated else _DEV_SHARE
    test_share = 0 if stated else data.test_share
    members: dict[str | None, list[str]] = defaultdict(list)
    for speaker, clip in sorted({clip.speaker: clip for clip in clips}.items()):
        members[config.age_groups.name_of(clip.age)].append(speaker)
    rng = np.random.default_rng(config.seed)
    for group, speakers in members.items():
        free = [speaker for speaker in speakers if split_of.get(speaker, "train") == "train"]
        held = sum(split_of.get(speaker) == "dev" for speaker in speakers)
        wanted = min(data.dev_speakers_per_group - held, _MOST_LENT * len(free)) if group else 0
        least = dev_share and len(free) >= _FEWEST_TO_LEND
        lent = ["dev"] * round(max(wanted, dev_share * len(free), least))
        lent += ["test"] * round(test_share * len(free))
        for index, name in zip(rng.permutation(len(free)), lent, strict=False):
            split_of[free[index]] = name


def split_sounds(sounds: Sequence[Sound]) -> tuple[list[Sound], list[Sound], list[Sound]]:
    """Sounds to train on, to set the speech threshold with, and to report on."""
    train: list[Sound] = []
    dev = [sound for sound in sounds if sound.split == "dev"]
    lend = not dev
    seen: dict[str, int] = defaultdict(int)
    for sound in sounds:
        if sound.split in (None, "train"):
            seen[sound.kind] += 1
            held = lend and sound.kind in ("noise", "music") and seen[sound.kind] % 6 == 0
            (dev if held else train).append(sound)
    return train, dev, [sound for sound in sounds if sound.split == "test"]
