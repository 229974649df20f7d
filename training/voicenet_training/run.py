"""A whole training run: from manifests to a float checkpoint in a training folder."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from pathlib import Path

import msgspec
import numpy as np
from accelerate import Accelerator
from accelerate.utils import set_seed
from tqdm import tqdm

from voicenet_edge.corpus.manifest import Clip
from voicenet_edge.corpus.speakers import SPEAKERS_FILE, describe_speakers
from voicenet_edge.errors import UsageError
from voicenet_edge.features.mel import STEP_SECONDS
from voicenet_edge.model.outputs import Outputs
from voicenet_training.cache import digest
from voicenet_training.checkpoint import INHERITED, OWN, Checkpoint
from voicenet_training.config import Config
from voicenet_training.data.batches import Batches
from voicenet_training.data.material import Material, gather
from voicenet_training.data.splits import Splits, check_labels
from voicenet_training.data.views import Recipe, ViewMaker
from voicenet_training.fine_tuning import starting_checkpoint, with_sure_speech
from voicenet_training.loop.fit import PROGRESS_FILE, fit
from voicenet_training.loop.objective import Distillation, FineTuning, Objective
from voicenet_training.loop.validation import validate
from voicenet_training.model.network import EdgeModel
from voicenet_training.teachers.distillation import Distilled, share_of
from voicenet_training.teachers.probes import with_probes
from voicenet_training.teachers.teacher import TeacherStates

CHECKPOINT_FILE = "checkpoint.safetensors"


def train(
    splits: Splits, config: Config, folder: Path, cache: Path, accelerator: Accelerator
) -> Path:
    """Trains, or goes on with the run that `folder` holds. Returns the checkpoint's path."""
    start = starting_checkpoint(config) if config.start else None
    # Teachers change too much for the start's calibration to be worth keeping.
    parent = start.bundles.get(OWN) if start and not config.distil else None
    check_labels(splits, inherits_calibration=bool(parent))
    teachers = [
        TeacherStates(teacher.name, teacher.layers, cache, accelerator.device)
        for teacher in config.teachers
    ]
    claim(folder, config, splits, accelerator)
    heard = [share_of(splits.train, teacher.share) for teacher in config.teachers]
    for states, flags in zip(teachers, heard, strict=True):
        paths = [clip.path for clip in compress(splits.train, flags)]
        _share_out(states.steps, paths, "teacher", accelerator)
    data = config.data
    recipe = Recipe(
        config.seed, data.channel_views, data.voice_views, data.rooms, data.synthetic_sounds
    )
    maker = ViewMaker(recipe, splits.train_sounds, cache)
    _share_out(maker.views, [*splits.train, *splits.dev], "features", accelerator)
    set_seed(config.seed)
    model = start.model if start else EdgeModel(config.network, Outputs())
    objective: Objective
    with accelerator.main_process_first():
        material = gather(splits.train, maker, config)
        if teachers:
            material = _with_teachers(material, splits.train, teachers, heard, config)
            objective = Distillation(model, config, [t.components for t in config.teachers])
        else:
            material = with_sure_speech(material, model, maker.folder)
            objective = FineTuning(model, config)
    score = partial(validate, clips=splits.dev, maker=maker, ages=splits.ages)
    model = fit(objective, Batches(material, config), config, accelerator, folder, score)
    if accelerator.is_main_process:
        bundles = {INHERITED: parent} if parent else {}
        Checkpoint(model, config, splits.ages, bundles).save(folder / CHECKPOINT_FILE)
    return folder / CHECKPOINT_FILE


def _share_out[T](
    fill: Callable[[T], object], items: Sequence[T], name: str, accelerator: Accelerator
) -> None:
    """Each process fills its part of the cache."""
    mine = items[accelerator.process_index :: accelerator.num_processes]
    for item in tqdm(mine, name, disable=None if accelerator.is_main_process else True):
        fill(item)
    accelerator.wait_for_everyone()


def _with_teachers(
    material: Material,
    clips: Sequence[Clip],
    teachers: Sequence[TeacherStates],
    heard: Sequence[Sequence[bool]],
    config: Config,
) -> Material:
    steps, summaries = [], []
    for states, flags, settings in zip(teachers, heard, config.teachers, strict=True):
        if not any(flags):
            raise UsageError(f"the share of {settings.name} leaves it no clip; raise it")
        distilled = Distilled(states, clips, flags, material.speech)
        steps.append(distilled.targets(settings.components))
        if all(flags):
            summaries.append(distilled.summaries.reshape(len(clips), -1))
    spoken = [material.speech[n].sum(dtype=float) for n in range(len(clips))]
    seconds = (np.array(spoken) + 1) * STEP_SECONDS
    targets = with_probes(
        material.targets, clips, np.hstack(summaries), seconds, material.weights, config
    )
    return replace(material, teachers=steps, targets=targets)


def claim(folder: Path, config: Config, splits: Splits, accelerator: Accelerator) -> None:
    """Records what the run is, and refuses a folder that holds a different one."""
    listed = [(clip.path.name, clip.speaker, clip.gender, clip.age) for clip in splits.train]
    records = {
        folder / "run.json": {"clips": digest(listed), **msgspec.to_builtins(config)},
        folder / SPEAKERS_FILE: describe_speakers(splits.train, splits.dev),
    }
    texts = {path: json.dumps(record, indent=1) for path, record in records.items()}
    if (folder / PROGRESS_FILE).exists() and any(
        json.loads(path.read_text()) != json.loads(text) for path, text in texts.items()
    ):
        raise UsageError(f"{folder} holds a run with other settings or data; choose another --out")
    accelerator.wait_for_everyone()
    if accelerator.is_main_process:
        folder.mkdir(parents=True, exist_ok=True)
        for path, text in texts.items():
            path.write_text(text)
