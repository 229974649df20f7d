"""A whole training run: from a manifest to a float checkpoint in a training folder."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from accelerate import Accelerator
from accelerate.utils import set_seed
from tqdm import tqdm

from voicenet_edge.corpus.manifest import Clip
from voicenet_edge.corpus.speakers import SPEAKERS_FILE, describe_speakers
from voicenet_edge.errors import UsageError
from voicenet_training.cache import digest
from voicenet_training.checkpoint import Checkpoint
from voicenet_training.config import Config, changed
from voicenet_training.data.batches import Material
from voicenet_training.data.splits import Splits
from voicenet_training.data.targets import labels_of, sampling_weights
from voicenet_training.data.views import ViewMaker
from voicenet_training.fine_tuning import starting_model, with_sure_speech
from voicenet_training.loop.fit import PROGRESS_FILE, fit
from voicenet_training.loop.objective import Distillation, FineTuning, Objective
from voicenet_training.loop.validation import validate
from voicenet_training.teachers.distillation import prepare_lesson
from voicenet_training.teachers.wav2vec2 import Teacher

CHECKPOINT_FILE = "checkpoint.safetensors"


def train(
    splits: Splits, config: Config, folder: Path, cache: Path, accelerator: Accelerator
) -> Path:
    """Trains, or goes on with the run that `folder` holds. Returns the checkpoint's path."""
    teacher = None if config.start else Teacher(config.teacher, cache, accelerator.device)
    if teacher:
        width = teacher.steps(splits.train[0].path, 1).shape[1]
        config = changed(config, {"network": {"teacher_width": width}})
    _claim(folder, config, splits, accelerator)
    maker = ViewMaker(config, splits.train_sounds, cache)
    _share_out(maker.views, [*splits.train, *splits.dev], "features", accelerator)
    if teacher:
        _share_out(lambda clip: teacher.steps(clip.path, 1), splits.train, "teacher", accelerator)
    material = _gather(splits, config, maker, teacher)
    dev = [maker.views(clip).log_mel[0] for clip in splits.dev]
    score = partial(validate, clips=splits.dev, log_mels=dev, ages=splits.ages)
    set_seed(config.seed)
    objective: Objective
    if material.lesson:
        objective = Distillation(config, material.lesson)
    else:
        start = starting_model(config)
        material = replace(material, views=[with_sure_speech(v, start) for v in material.views])
        objective = FineTuning(config, start)
    model = fit(objective, material, config, accelerator, folder, score)
    if accelerator.is_main_process:
        Checkpoint(model, config, splits.ages).save(folder / CHECKPOINT_FILE)
    return folder / CHECKPOINT_FILE


def _share_out(
    fill: Callable[[Clip], object], clips: Sequence[Clip], name: str, accelerator: Accelerator
) -> None:
    """Each process fills its part of the cache."""
    mine = clips[accelerator.process_index :: accelerator.num_processes]
    for clip in tqdm(mine, name, disable=None if accelerator.is_main_process else True):
        fill(clip)
    accelerator.wait_for_everyone()


def _gather(splits: Splits, config: Config, maker: ViewMaker, teacher: Teacher | None) -> Material:
    clips, ages, lesson = splits.train, splits.ages, None
    views = [maker.views(clip) for clip in clips]
    labels = [
        labels_of(clip, ages, config.loss.age_blur, config.data.unknown_age_is_not_child)
        for clip in clips
    ]
    weights = sampling_weights(clips, ages, config.data.balance)
    if teacher:
        lesson = prepare_lesson(teacher, clips, views, labels, weights, config.teacher)
    if lesson and config.loss.teacher_genders:
        labels = [
            replace(label, gender=guess) if not (clip.gender or clip.age) else label
            for clip, label, guess in zip(clips, labels, lesson.genders, strict=True)
        ]
    return Material(views, labels, weights, lesson, maker.sounds(), ages)


def _claim(folder: Path, config: Config, splits: Splits, accelerator: Accelerator) -> None:
    """Records what the run is, and refuses a folder that holds a different one."""
    listed = repr([(clip.path.name, clip.speaker, clip.gender, clip.age) for clip in splits.train])
    records = {
        folder / "run.json": {"clips": digest(listed.encode()), **config.model_dump(mode="json")},
        folder / SPEAKERS_FILE: describe_speakers(splits.train, splits.dev),
    }
    if (folder / PROGRESS_FILE).exists() and not all(
        _agrees(json.loads(path.read_text()), record) for path, record in records.items()
    ):
        raise UsageError(f"{folder} holds a run with other settings or data; choose another --out")
    accelerator.wait_for_everyone()
    if accelerator.is_main_process:
        folder.mkdir(parents=True, exist_ok=True)
        for path, record in records.items():
            path.write_text(json.dumps(record, indent=1))


def _agrees(stored: Any, wanted: Any) -> bool:
    """In all that was stored: a later release can have more settings."""
    if isinstance(stored, dict) and isinstance(wanted, dict):
        return all(_agrees(value, wanted.get(key)) for key, value in stored.items())
    return bool(stored == wanted)
