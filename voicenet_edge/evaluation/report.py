"""The whole evaluation, as plain JSON values. The same inputs give the same report."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from voicenet_edge.corpus.acoustics import Sound, read_sounds
from voicenet_edge.corpus.manifest import Clip, read_manifest
from voicenet_edge.corpus.speakers import refuse_heard_speakers
from voicenet_edge.errors import DataError, UsageError
from voicenet_edge.evaluation import metrics
from voicenet_edge.evaluation.fairness import fairness, resources_of
from voicenet_edge.evaluation.stress import Stress
from voicenet_edge.evaluation.trials import CLEAN, Trial, false_alarms, run_trials
from voicenet_edge.evaluation.years import year_figures
from voicenet_edge.labels import CHILD, GENDERS, HEADS, AgeGroups
from voicenet_edge.net import VoiceNet

Report = dict[str, Any]
_ADULT_YEARS = 18


def evaluate(
    net: VoiceNet,
    data: Sequence[Path],
    *,
    split: str | None = None,
    noise: Sequence[Path] = (),
    stress: bool = True,
    training: Path | None = None,
) -> Report:
    """Scores `net` on the pooled manifests: on their test split, unless `split` names another."""
    if split not in (None, "train", "dev", "test", "all"):
        raise UsageError(f'there is no split "{split}"; choose train, dev, test or all')
    ages = net.bundle.ages
    listed = [c for table in data for c in _of_split(read_manifest(table, ages), split, table)]
    calibrated = refuse_heard_speakers(training, _scorable(listed)) if training else None
    # Test sounds are for reporting only, so they do not colour the choices made on dev.
    wanted = (None, "test") if split in (None, "test", "all") else (None, "train", "dev")
    sounds = [sound for table in noise for sound in read_sounds(table) if sound.split in wanted]
    return evaluate_clips(net, listed, sounds, stress, calibrated)


def _scorable(listed: Sequence[Clip]) -> list[Clip]:
    clips = [clip for clip in listed if clip.speaker and (clip.gender or clip.age)]
    if not clips:
        raise DataError("no clip has both a speaker and a gender or an age")
    return clips


def evaluate_clips(
    net: VoiceNet,
    listed: Sequence[Clip],
    sounds: Sequence[Sound],
    stress: bool,
    calibrated: int | None,
) -> Report:
    """`calibrated` of the speakers calibrated `net`; a number also says that none trained it."""
    clips = _scorable(listed)
    conditions = run_trials(net, clips, Stress(clips, sounds) if stress else None)
    clean, ages = conditions[CLEAN], net.bundle.ages
    return {
        # Names and not paths, since a report can go into a bundle.
        "model": net.bundle.folder.resolve().name,
        "data": sorted({clip.corpus or clip.path.resolve().parent.name for clip in clips}),
        "backend": net.backend,
        "splits": sorted({clip.split or "unnamed" for clip in clips}),
        "clips": len(clips),
        "speakers": len({clip.speaker for clip in clips}),
        "rows_without_speaker_or_label": len(listed) - len(clips),
        "checked_against_training": calibrated is not None,
        "speakers_used_for_calibration": calibrated,
        "errors": [trial.result.error for trial in clean if trial.result.error],
        "missed_speech": _missed(clean),
        **{head: _head(net, head, clean) for head in HEADS},
        "years": _years(clean),
        "child_label": _child_label(clean, ages),
        "stress": {name: _brief(net, trials) for name, trials in conditions.items()},
        "not_speech": {
            name: {"clips": len(heard), "with_result": sum(heard)}
            for name, heard in false_alarms(net, sounds).items()
        },
    }


def _of_split(clips: list[Clip], split: str | None, manifest: Path) -> list[Clip]:
    present = {clip.split for clip in clips}
    if split == "all" or (split is None and present <= {None}):
        return clips
    if (split or "test") not in present:
        found = ", ".join(sorted(filter(None, present))) or "no splits"
        raise DataError(f"{manifest} has no {split or 'test'} split (it has {found}); see --split")
    return [clip for clip in clips if clip.split == (split or "test")]


def _answers(trials: Sequence[Trial], head: str, ages: AgeGroups) -> list[metrics.Answer]:
    return [answer for trial in trials if (answer := trial.answer(head, ages))]


def _missed(trials: Sequence[Trial]) -> float | None:
    return metrics.number(np.mean([trial.result.status != "ok" for trial in trials]))


def _head(net: VoiceNet, head: str, trials: Sequence[Trial]) -> Report | None:
    ages, priors = net.bundle.ages, net.priors[head]
    if not (answers := _answers(trials, head, ages)):
        return None
    attributes: dict[str, Callable[[Clip], str | None]] = {
        "gender": lambda clip: clip.gender,
        "age group": lambda clip: ages.name_of(clip.age),
        "corpus": lambda clip: clip.corpus,
        "language resources": lambda clip: resources_of(clip.language),
        "language": lambda clip: clip.language,
    }
    by_attribute = {}
    for name, group_of in attributes.items():
        if known := [t for t in trials if group_of(t.clip) and t.answer(head, ages)]:
            groups = [str(group_of(trial.clip)) for trial in known]
            # Parity between the classes themselves would only say that they differ.
            compared = [] if name.startswith(head) else list(priors)
            by_attribute[name] = fairness(_answers(known, head, ages), groups, compared)
    return {
        **metrics.classification(answers, list(priors)),
        "calibration": metrics.calibration(answers, dict.fromkeys(priors, 1)),
        "calibration_under_priors": metrics.calibration(answers, priors),
        "coverage": metrics.coverage(answers, priors),
        "fairness": by_attribute,
    }


def _years(trials: Sequence[Trial]) -> Report:
    """For each corpus and gender, and then for all."""
    groups: dict[str, list[Trial]] = defaultdict(list)
    for trial in sorted(trials, key=lambda trial: (trial.clip.corpus, trial.clip.gender or "")):
        groups[f"{trial.clip.corpus} {trial.clip.gender or 'no gender'}".strip()].append(trial)
    figures = {
        name: year_figures([(t.clip.age, t.result.age) for t in some if t.clip.age])
        for name, some in {**groups, "all": trials}.items()
    }
    return {name: row for name, row in figures.items() if row}


def _child_label(trials: Sequence[Trial], ages: AgeGroups) -> Report:
    def called_child(some: list[Trial]) -> Report:
        estimates = [trial.result.age for trial in some]
        return {
            "clips": len(some),
            "labelled_child": sum(bool(age and age.label == CHILD) for age in estimates),
            "likeliest_child": sum(bool(age and age.likeliest == CHILD) for age in estimates),
        }

    return {
        "children": called_child([t for t in trials if ages.name_of(t.clip.age) == CHILD]),
        "18 or over": called_child(
            [t for t in trials if t.clip.age and t.clip.age.low >= _ADULT_YEARS]
        ),
    }


def _brief(net: VoiceNet, trials: Sequence[Trial]) -> Report:
    figures: Report = {"clips": len(trials), "missed_speech": _missed(trials)}
    figures["recall"] = dict.fromkeys(GENDERS)
    for head in HEADS:
        figures[f"{head}_uar"] = None
        if answers := _answers(trials, head, net.bundle.ages):
            scores = metrics.classification(answers, list(net.priors[head]))["scores"]
            figures[f"{head}_uar"] = scores.get("uar_without_child", scores["uar"])
            if head == "gender":
                figures["recall"] = {name: scores[f"recall_{name}"]["value"] for name in GENDERS}
    return figures
