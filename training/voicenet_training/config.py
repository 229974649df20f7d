"""Every setting of a training run. The defaults make a new model from nothing."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, field

from voicenet_edge.errors import UsageError
from voicenet_edge.labels import CHILD, AgeGroups
from voicenet_edge.model.bundle import Tuning
from voicenet_edge.results import UNSURE

Share = Annotated[float, Meta(ge=0, le=1)]
PositiveInt = Annotated[int, Meta(gt=0)]
NonNegativeInt = Annotated[int, Meta(ge=0)]
PositiveFloat = Annotated[float, Meta(gt=0)]
NonNegativeFloat = Annotated[float, Meta(ge=0)]
BatchSize = Annotated[int, Meta(ge=4)]
_TAKEN_NAMES = (UNSURE, "label", "confidence")  # by counts, and by columns of CSV
_AGES = dict(zip(AgeGroups().names, AgeGroups().starts, strict=True))
_TUNING = {
    "musical_doubt": 2.0,
    "loudest_other": 1.0,
    "mixed_confidence": 0.8,
    "overlap_chance": 0.2,
    "overlap_share": 0.2,
    "child_seconds": 1.2,
    "child_doubt": 0.85,
    "change_cue_weight": 0.35,
}


class _Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class NetworkConfig(_Section, frozen=True):
    width: PositiveInt = 128  # of the encoder's residual stream
    hidden: PositiveInt = 256  # inside each of its blocks
    kernel: Annotated[int, Meta(ge=2)] = 7  # steps that a block looks over
    blocks: PositiveInt = 5  # each adds kernel - 1 steps of memory
    embedding: PositiveInt = 256  # values for each step, which are pooled
    teacher_width: PositiveInt = 768  # of the vector from which the teachers are predicted
    dropout: Share = 0.2  # in the classifier
    mfcc: bool = True  # off only to measure what the branch contributes
    efficientnet: bool = True  # likewise


class TeacherConfig(_Section, frozen=True):
    name: str = "facebook/wav2vec2-base-960h"  # on the Hugging Face hub, or a folder
    layers: tuple[PositiveInt, ...] = (1, 2, 3, 4)  # whose mean is learned, counted from 1
    components: PositiveInt = 128  # principal directions in which clips differ
    share: Share = 1.0  # of the clips: a slow teacher can hear only some


class FirstTeacherConfig(TeacherConfig, frozen=True):
    """With the settings that hold for all of them."""

    delay_steps: NonNegativeInt = 2  # a teacher hears ahead, so the causal student answers late
    probe_freedom: PositiveFloat = 0.003  # inverse regularisation of the probe for gender


class DataConfig(_Section, frozen=True):
    channel_views: NonNegativeInt = 4  # stored copies of a clip through other rooms and codecs
    voice_views: NonNegativeInt = 4  # and in another voice; a low voice has half as many
    voice_share: Share = 0.42  # of crops, taken from the latter; again half for a low voice
    clean_share: Share = 0.3  # of the other crops, taken from the clip itself
    noise_share: Share = 0.45  # of crops, given a background
    pace_share: Share = 0.12  # made slower or faster
    fragment_share: Share = 0.05  # cut down to a word or two
    gate_share: Share = 0.1  # put through a noise gate
    overlap_share: Share = 0.07  # given a second voice at once
    dialogue_share: Share = 0.14  # or before or after their own
    interruption_share: Share = 0.08  # or a sound there, which may be far louder
    not_speech_share: Share = 0.24  # of a batch
    colouring: NonNegativeFloat = 0.6  # strength of random equalisation
    synthetic_sounds: PositiveInt = 1200  # tones, hum, wind and tunes that are not speech
    rooms: PositiveInt = 150  # simulated, for the channel views
    dev_speakers_per_group: NonNegativeInt = 14  # train speakers top up a smaller dev group
    test_share: Annotated[float, Meta(ge=0, le=0.5)] = 0.1  # of speakers, if no row names a split
    balance: Share = 0.5  # 0 samples groups as they come, 1 equally
    unknown_age_is_not_child: bool = True  # true of most corpora


class LossConfig(_Section, frozen=True):
    """The weight of each loss."""

    gender: NonNegativeFloat = 3.0  # the cross-entropy of gender
    child: NonNegativeFloat = 5.0  # and of childhood
    age: NonNegativeFloat = 4.0  # the squared error in scaled years
    speech: NonNegativeFloat = 6.0  # whether each step is speech
    evidence: NonNegativeFloat = 1.5  # for speech in the crop as a whole
    cue: NonNegativeFloat = 1.5  # whether each step is a woman's
    overlap: NonNegativeFloat = 3.0  # whether it has a woman and a man at once
    music: NonNegativeFloat = 0.7  # whether it has music
    frames: NonNegativeFloat = 10.0  # matching the teachers step by step
    pooled: NonNegativeFloat = 8.0  # and over the crop
    soft_labels: Share = 0.7  # the teachers' share of an age target
    teacher_genders: bool = True  # clips with no gender are model-labelled by the teachers
    gender_smoothing: Share = 0.015  # about as many self-reported labels do not match the voice


class ExportConfig(_Section, frozen=True):
    gender_threshold: Share = 0.94  # the confidence that a gender label needs
    age_threshold: Share = 0.6  # and that an age group needs
    # What a model with all four step heads changes in `voicenet_edge.model.bundle.Tuning`.
    tuning: dict[str, NonNegativeFloat] = field(default_factory=_TUNING.copy)
    range_clips: PositiveInt = 200  # training clips on which the int8 ranges are measured

    def __post_init__(self) -> None:
        if unknown := self.tuning.keys() - {constant.name for constant in fields(Tuning)}:
            raise ValueError(f"tuning has no constant {min(unknown)}")


class Config(_Section, frozen=True):
    start: str = ""  # the checkpoint that is fine-tuned: `--from` sets it
    seed: NonNegativeInt = 42  # of the splits, the augmentation and the first weights
    steps: PositiveInt = 12_000  # of the optimiser
    batch: BatchSize = 64  # crops in each step, for each process
    crop_steps: Annotated[int, Meta(ge=20)] = 60  # 40 ms each
    learning_rate: PositiveFloat = 6e-3  # at its peak, before a cosine decay
    muon: bool = True  # for the encoder's matrices; AdamW for the rest
    weight_decay: NonNegativeFloat = 0.1  # for the matrices and the convolutions
    averaging: Share = 0.998  # decay of the moving average of the weights
    save_every: PositiveInt = 500  # steps between saves, each with a score on the dev speakers
    # Each age group with its first year.
    ages: dict[str, NonNegativeInt] = field(default_factory=_AGES.copy)
    network: NetworkConfig = NetworkConfig()
    distil: bool = True  # off in fine-tuning
    teacher: FirstTeacherConfig = FirstTeacherConfig()
    extra_teachers: tuple[TeacherConfig, ...] = ()  # learned from beside the first
    data: DataConfig = DataConfig()
    loss: LossConfig = LossConfig()
    export: ExportConfig = ExportConfig()

    @property
    def teachers(self) -> tuple[TeacherConfig, ...]:
        return (self.teacher, *self.extra_teachers) if self.distil else ()

    @property
    def age_groups(self) -> AgeGroups:
        names = sorted(self.ages, key=self.ages.__getitem__)
        return AgeGroups(tuple(names), tuple(self.ages[name] for name in names))

    def __post_init__(self) -> None:
        _check_ages(self.ages)
        if self.distil and all(teacher.share < 1 for teacher in self.teachers):
            raise ValueError("one teacher needs a share of 1, to model-label every clip")
        if not (self.distil or self.start):
            raise ValueError("without teachers, a run needs a checkpoint to start --from")


def _check_ages(ages: Mapping[str, int]) -> None:
    if len(set(ages.values())) < max(len(ages), 2) or min(ages.values()) or ages.get(CHILD):
        raise ValueError("give two or more ages their first years; the first, or child, is 0")
    for name in ages:
        if not re.fullmatch(r"\w[\w+-]*", name) or name != name.lower() or name in _TAKEN_NAMES:
            raise ValueError(f'"{name}" cannot name an age group; use one word in lower case')


class WindowsConfig(_Section, frozen=True):
    whisper: str = "openai/whisper-base"  # whose first layers ship; a hub name or a folder
    layers: PositiveInt = 3  # how many of them
    tuned_share: Share = 0.5  # of each final weight; the rest is Whisper's own
    balance: Share = 0.8  # as in `data`, for the final head


class LargeConfig(Config, frozen=True):
    """For `train --large`, which passes over `network`, `export`, and the small model's scenes."""

    large: WindowsConfig = WindowsConfig()
    steps: PositiveInt = 3000
    batch: BatchSize = 16
    learning_rate: PositiveFloat = 1.2e-4
    muon: Literal[False] = False
    weight_decay: NonNegativeFloat = 0
    averaging: Share = 0.997
    teacher: FirstTeacherConfig = FirstTeacherConfig(
        name="openai/whisper-small", layers=(4, 5, 6), components=96
    )
    data: DataConfig = DataConfig(clean_share=0.65, rooms=40, balance=0.4)
    loss: LossConfig = LossConfig(age=1, pooled=1, soft_labels=0.8)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.extra_teachers:
            raise ValueError("a large model has one teacher; remove extra_teachers")


def changed[Settings: Config](config: Settings, changes: Mapping[str, Any]) -> Settings:
    """A section is merged key by key, except `ages`, which is replaced whole."""
    values = msgspec.to_builtins(config)
    for name, value in changes.items():
        is_section = isinstance(getattr(config, name, None), _Section) and isinstance(value, dict)
        values[name] = values[name] | value if is_section else value
    return msgspec.convert(values, type(config), strict=False)


def read_config[Settings: Config](path: Path, base: Settings) -> Settings:
    """A TOML file's settings, over those of `base`."""
    try:
        return changed(base, tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except msgspec.ValidationError as error:
        raise UsageError(f"{path}: {error}") from None
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read the settings in {path}: {error}") from None


def with_options[Settings: Config](
    config: Settings, path: Path | None, teachers: Sequence[str]
) -> Settings:
    """What `--config`, and then each `--teacher`, make of `config`."""
    if path:
        config = read_config(path, config)
    if not teachers:
        return config
    first, *others = teachers
    extra = [*config.extra_teachers, *({"name": name} for name in others)]
    return changed(config, {"teacher": {"name": first}, "extra_teachers": extra})
