"""Every setting of a training run. The defaults are those of the shipped model."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
)

from voicenet_edge.errors import UsageError
from voicenet_edge.labels import CHILD, AgeGroups
from voicenet_edge.results import UNSURE

Share = Annotated[float, Field(ge=0, le=1)]
_TAKEN_NAMES = (UNSURE, "label", "confidence")  # by counts, and by columns of CSV


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class NetworkConfig(_Section):
    width: PositiveInt = 128
    hidden: PositiveInt = 256
    kernel: int = Field(default=7, ge=2)
    blocks: PositiveInt = 5
    embedding: PositiveInt = 256
    teacher_width: PositiveInt = 768  # a run takes it from its teacher
    dropout: Share = 0.2
    mfcc: bool = True  # off only to measure what the branch contributes
    efficientnet: bool = True  # likewise


class TeacherConfig(_Section):
    name: str = "facebook/wav2vec2-base-960h"  # on the Hugging Face hub, or a folder
    layers: tuple[PositiveInt, ...] = (1, 2, 3, 4)
    components: PositiveInt = 128  # principal directions in which clips differ
    delay_steps: NonNegativeInt = 2  # the teacher hears ahead, so the causal student answers late
    probe_freedom: PositiveFloat = (
        0.003  # inverse regularisation of the probe behind the soft labels
    )


class DataConfig(_Section):
    channel_views: NonNegativeInt = 4  # stored copies of a clip through other rooms and codecs
    voice_views: NonNegativeInt = 2  # and with another pitch or vocal tract
    voice_share: Share = 0.18  # of crops, taken from the latter
    clean_share: Share = 0.3  # of the other crops, taken from the clip itself
    noise_share: Share = 0.45  # of crops, given a background
    colouring: NonNegativeFloat = 0.6  # strength of random equalisation
    synthetic_sounds: PositiveInt = 1200  # tones, hum, wind and tunes that are not speech
    rooms: PositiveInt = 150
    dev_speakers_per_group: NonNegativeInt = 14  # train speakers top up a smaller dev group
    test_share: float = Field(default=0.1, ge=0, le=0.5)  # of speakers, if no row names a split
    balance: Share = 0.5  # 0 samples groups as they come, 1 equally
    unknown_age_is_not_child: bool = True


class LossConfig(_Section):
    gender: NonNegativeFloat = 2.5
    age: NonNegativeFloat = 1.5
    speech: NonNegativeFloat = 3.0
    cue: NonNegativeFloat = 0.4
    frames: NonNegativeFloat = 12.0  # matching the teacher step by step
    pooled: NonNegativeFloat = 5.0  # and over the crop
    soft_labels: Share = 0.7  # the teacher's share of an age target
    teacher_genders: bool = True  # clips with no labels are model-labelled by the teacher
    age_blur: NonNegativeFloat = 0.15  # spread of an age over its neighbours, as a share of it
    label_gradient: Share = 1.0  # of the classifier's, reaching the encoder


class ExportConfig(_Section):
    gender_threshold: Share = 0.85
    age_threshold: Share = 0.65
    range_clips: PositiveInt = 200  # training clips on which the int8 ranges are measured


class Config(_Section):
    start: str = ""  # the checkpoint that is fine-tuned: `--from` sets it
    seed: NonNegativeInt = 42
    steps: PositiveInt = 12_000
    batch: int = Field(default=64, ge=4)
    crop_steps: int = Field(default=60, ge=20)
    learning_rate: PositiveFloat = 6e-3
    muon: bool = True  # for the encoder's matrices; AdamW for the rest
    weight_decay: NonNegativeFloat = 0.1
    averaging: Share = 0.998  # decay of the moving average of the weights
    save_every: PositiveInt = 500
    ages: dict[str, NonNegativeInt] = dict(zip(AgeGroups().names, AgeGroups().starts, strict=True))
    network: NetworkConfig = NetworkConfig()
    teacher: TeacherConfig = TeacherConfig()
    data: DataConfig = DataConfig()
    loss: LossConfig = LossConfig()
    export: ExportConfig = ExportConfig()

    @property
    def age_groups(self) -> AgeGroups:
        return AgeGroups(tuple(self.ages), tuple(self.ages.values()))

    @field_validator("ages")
    @classmethod
    def _check_ages(cls, ages: dict[str, int]) -> dict[str, int]:
        if len(set(ages.values())) < max(len(ages), 2) or min(ages.values()) or ages.get(CHILD):
            raise ValueError("give two or more groups their first years; the first, or child, is 0")
        for name in ages:
            if not re.fullmatch(r"\w[\w+-]*", name) or name != name.lower() or name in _TAKEN_NAMES:
                raise ValueError(f'"{name}" cannot name a group; use one word in lower case')
        return dict(sorted(ages.items(), key=lambda item: item[1]))


def changed(config: Config, changes: Mapping[str, Any]) -> Config:
    """A section is merged key by key, except `ages`, which is replaced whole."""
    fields = config.model_dump()
    for name, value in changes.items():
        is_section = isinstance(getattr(config, name, None), _Section) and isinstance(value, dict)
        fields[name] = fields[name] | value if is_section else value
    return Config.model_validate(fields)


def read_config(path: Path, base: Config | None = None) -> Config:
    """A TOML file's settings, over `base` or the defaults."""
    try:
        return changed(base or Config(), tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        raise UsageError(f"{path}: {'; '.join(problems)}") from None
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read the settings in {path}: {error}") from None


def with_options(config: Config, path: Path | None, teacher: str | None) -> Config:
    """What `--config`, and then `--teacher`, make of `config`."""
    if path:
        config = read_config(path, config)
    return changed(config, {"teacher": {"name": teacher}}) if teacher else config
