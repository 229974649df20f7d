"""One classifier, on one set of features and one split. Each is run once, and kept."""

import re
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from tqdm import tqdm

from voicenet_training.cache import cached, code_digest, digest
from voicenet_training.paper.dataset import LABELS, SEED, Dataset, Indices
from voicenet_training.paper.fitting import Budget, Rows, fit, predict
from voicenet_training.paper.networks import ATTENTION, BODIES, LITE

CLASSICAL: dict[str, Callable[[], Any]] = {
    "RF": partial(RandomForestClassifier, random_state=SEED),
    "LR": partial(LogisticRegression, max_iter=2000),
    "ETC": partial(ExtraTreesClassifier, random_state=SEED),
    "SVM": SVC,
}
MODELS = (*CLASSICAL, *BODIES)
# What two cores can do in about 40 minutes for all the tables.
BUDGETS = {
    "CNN": Budget(200),
    "VGG19": Budget(70, map_side=32),
    "ResNet": Budget(70),
    LITE: Budget(60),
    ATTENTION: Budget(60),
    "MobileNet": Budget(60),
    "InceptionV3": Budget(50),
}
_VALIDATION_SHARE = 0.1


class Trial(NamedTuple):
    model: str
    features: str
    head: str = "gender"
    english: bool = False
    split: str = "speakers"


class Trials:
    def __init__(self, dataset: Dataset, folder: Path, full: bool) -> None:
        self.dataset, self.full = dataset, full
        self._folder = folder / f"trials-{digest(code_digest(__name__), dataset.key)}"

    def can_run(self, trial: Trial) -> bool:
        data = self.dataset
        train, test = data.split(trial.head, trial.english, trial.split)
        return bool(len(test)) and len(set(data.classes(trial.head)[train])) > 1

    def run(self, trials: Iterable[Trial], jobs: int) -> None:
        """Those that are not on disk, in `jobs` processes."""
        wanted = {self._path(trial): trial for trial in trials}
        left = [t for path, t in wanted.items() if not path.exists() and self.can_run(t)]
        # Without memory maps, which would put the features in a temporary folder.
        work = Parallel(jobs, return_as="generator_unordered", batch_size=1, max_nbytes=None)
        with warnings.catch_warnings():
            # joblib replaces a worker that a large network has grown, which loses nothing.
            warnings.filterwarnings("ignore", "A worker stopped while")
            done = work(delayed(self.guesses)(trial) for trial in left)
            for _ in tqdm(done, "trials", len(left), disable=None):
                pass

    def guesses(self, trial: Trial) -> Indices:
        """The likeliest class of each held-out or outside clip; -1 for the others."""
        return cached(self._path(trial), lambda: self._compute(trial))

    def _budget(self, model: str) -> Budget:
        return Budget() if self.full else BUDGETS.get(model, Budget())

    def _path(self, trial: Trial) -> Path:
        name = re.sub(r"\W+", "-", " ".join(map(str, (*trial, *self._budget(trial.model)))))
        return self._folder / f"{name.lower()}.npy"

    def _compute(self, trial: Trial) -> Indices:
        data = self.dataset
        inputs, classes = data.inputs(trial.features), data.classes(trial.head)
        train, asked = data.split(trial.head, trial.english, trial.split)
        if trial.split == "speakers" and trial.features == "hybrid":
            asked = np.append(asked, np.flatnonzero(data.is_outside))
        guesses = np.full(len(classes), -1, np.intp)
        if trial.model in CLASSICAL:
            model = make_pipeline(StandardScaler(), CLASSICAL[trial.model]())
            guesses[asked] = model.fit(inputs[train], classes[train]).predict(inputs[asked])
            return guesses
        # A study that ignores speakers would ignore them in its validation set too.
        groups = train if trial.split == "clips" else data.speakers[train]
        splitter = GroupShuffleSplit(1, test_size=_VALIDATION_SHARE, random_state=SEED)
        parts = next(splitter.split(train, groups=groups))
        rows, validation = (Rows(inputs[train[p]], classes[train[p], None]) for p in parts)
        heads = [len(LABELS[trial.head])]
        network = fit(trial.model, heads, rows, validation, self._budget(trial.model))
        guesses[asked] = predict(network, inputs[asked]).argmax(1)
        return guesses
