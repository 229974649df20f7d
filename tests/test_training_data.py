"""Splits, targets, settings and the cache."""

import importlib
import pickle
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from voicenet_edge import DataError, UsageError
from voicenet_edge.corpus.manifest import Clip
from voicenet_edge.labels import AgeGroups, AgeRange
from voicenet_training import cache
from voicenet_training.config import Config, LargeConfig, read_config
from voicenet_training.data.splits import split_clips
from voicenet_training.data.targets import sampling_weights, targets_of


def clip(speaker, gender="male", years=40, split=None):
    return Clip(Path("x"), speaker, gender, years and AgeRange(years, years + 1), split=split)


def test_splits_are_by_speaker():
    clips = [clip(str(index % 50)) for index in range(200)] + [clip("")] * 9
    train, dev, test = (Counter(c.speaker for c in part) for part in split_clips([clips], Config()))
    assert (len(train), len(dev), len(test), len(train + dev + test)) == (36, 10, 5, 51)
    assert train[""] == 9
    with pytest.raises(DataError, match="speaker a is in both train and test"):
        split_clips([[clip("a", split="train")], [clip("a", split="test")]], Config())


def test_a_prolific_speaker_does_not_dominate_and_blank_ones_are_not_one_person():
    weights = sampling_weights(
        [clip("a")] * 81 + [clip("b")] + [clip("")] * 81, np.full(163, 5), AgeGroups(), 0
    )
    assert weights[:81].sum() / weights[81] == pytest.approx(3)
    assert weights[82:].sum() > 10 * weights[:81].sum()


def test_a_wrong_setting_is_named(tmp_path):
    (tmp_path / "bad.toml").write_text("[loss]\nagee = 1")
    with pytest.raises(UsageError, match=r"agee.*loss"):
        read_config(tmp_path / "bad.toml", Config())
    (tmp_path / "bad.toml").write_text("ages = {young = 18, old = 50}")
    with pytest.raises(UsageError, match="first years"):
        read_config(tmp_path / "bad.toml", Config())


def test_a_large_model_refuses_teachers_that_it_would_not_learn_from(tmp_path):
    (tmp_path / "two.toml").write_text('[[extra_teachers]]\nname = "openai/whisper-base"')
    assert len(read_config(tmp_path / "two.toml", Config()).teachers) == 2
    with pytest.raises(UsageError, match="remove extra_teachers"):
        read_config(tmp_path / "two.toml", LargeConfig())


def test_a_cache_key_follows_the_code_that_a_module_imports(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "voicenet_outer.py").write_text("def f():\n    from voicenet_inner import GAIN")
    keys = []
    for code in ("GAIN = 1", "GAIN = 1  # a comment", "GAIN = 2"):
        (tmp_path / "voicenet_inner.py").write_text(code)
        importlib.invalidate_caches()
        keys.append(cache.code_digest.__wrapped__("voicenet_outer"))
    assert keys[0] == keys[1] != keys[2]


def test_packed_arrays_stay_on_disk_and_can_be_sent_to_a_worker(tmp_path):
    arrays = [np.full((rows, 80), rows) for rows in (2000, 0, 3)]
    packed = cache.Packed(tmp_path / "rows.f16", 80, arrays)
    assert packed[0].shape == (2000, 80)
    sent = pickle.dumps(packed)
    assert len(sent) < 1000
    again = cache.Packed(tmp_path / "rows.f16", 80, (1 / 0 for _ in range(1)))
    for each in (pickle.loads(sent), again):
        assert [each[n].tolist() for n in range(3)] == [array.tolist() for array in arrays]


def test_a_further_manifest_moves_no_speaker_of_the_first():
    one, two = ([clip(f"{name}{n}") for n in range(40)] for name in "ba")
    alone, together = (split_clips(some, Config()) for some in ([one], [one, two + one[:9]]))
    assert [{*part} & {*one} for part in together] == [{*part} for part in alone]
    assert all({*part} & {*two} for part in together)


def test_partial_labels_say_only_what_is_known():
    def targets(*facts):
        return targets_of(clip("a", *facts), AgeGroups(), unknown_is_not_child=True)

    np.testing.assert_allclose([*vars(targets(None, None)).values()][:3], [np.nan, 0, np.nan])
    np.testing.assert_allclose(
        [*vars(targets("male", 6)).values()][:3], [np.nan, 1, np.nan], atol=0.01
    )
    assert targets("female", 20).years < 0 < targets("female", 55).years
