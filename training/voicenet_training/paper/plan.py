"""Which trial fills each row of each table."""

from collections.abc import Iterator

from voicenet_training.paper.dataset import FEATURES, FOLDS, LABELS
from voicenet_training.paper.networks import ATTENTION, LITE
from voicenet_training.paper.trials import MODELS, Trial

PROPOSED = Trial(LITE, "hybrid", english=True)
ALL_LANGUAGES = {head: Trial(LITE, "hybrid", head) for head in LABELS}

RAW = {model: Trial(model, "raw") for model in MODELS}
MFCC = {model: Trial(model, "MFCC") for model in MODELS}
HYBRID = {model: PROPOSED._replace(model=model) for model in MODELS}
AGE = {model: Trial(model, "MFCC", "age") for model in MODELS}
ABLATION = {features: PROPOSED._replace(features=features) for features in FEATURES}
BY_FOLD = {
    features: [trial._replace(split=f"fold {number + 1}") for number in range(FOLDS)]
    for features, trial in ABLATION.items()
    if features != "hybrid, last layer"
}
WITH_ATTENTION = {
    f"{head}, {name}": trial._replace(model=model)
    for head, trial in ALL_LANGUAGES.items()
    for name, model in (("as in the paper", LITE), ("with attention", ATTENTION))
}
LEAKAGE = {
    f"{model}, {features}, split by {split}": Trial(model, features, "age", split=split)
    for model in (LITE, "RF", "SVM")
    for features in ("MFCC", "hybrid")
    for split in ("speakers", "clips")
}


def every_trial() -> Iterator[Trial]:
    for table in (RAW, MFCC, HYBRID, AGE, ABLATION, WITH_ATTENTION, LEAKAGE):
        yield from table.values()
    for folds in BY_FOLD.values():
        yield from folds
