"""The paper's tables 4 to 11, and ours beside them, from the trials' guesses."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy.stats import ttest_rel

from voicenet_edge.evaluation.fairness import fairness, resources_of
from voicenet_edge.evaluation.metrics import Answer, classification
from voicenet_edge.net import VoiceNet
from voicenet_edge.report.table import Table
from voicenet_edge.results import Estimate
from voicenet_training.paper import plan
from voicenet_training.paper.dataset import AGES, LABELS, Indices
from voicenet_training.paper.trials import BUDGETS, Trial, Trials

_SCORES = {"accuracy": "accuracy", "precision": "precision", "uar": "recall", "f1": "F1"}
_HEADER = (*_SCORES.values(), "95% interval of the accuracy")
_NO_DATA = "no data"
_POSITIVE = "female"


class Tables:
    def __init__(self, trials: Trials, edge: VoiceNet) -> None:
        self._trials, self._data, self._edge = trials, trials.dataset, edge

    def __iter__(self) -> Iterator[Table]:
        yield self._data_table()
        yield self._compare("4", "Gender from dominant frequencies, all languages", plan.RAW)
        yield self._compare("5", "Gender from MFCCs, all languages", plan.MFCC)
        yield self._compare("6", "Gender from the hybrid features, English", plan.HYBRID)
        yield self._folds()
        yield self._compare("8", "Age from MFCCs, all languages", plan.AGE)
        yield self._compare("9", "The models of table 6 on the outside corpus", plan.HYBRID, True)
        yield self._compare(
            "10", "EfficientNet-Lite on each set of features, English", plan.ABLATION
        )
        yield self._t_tests()
        yield self._fairness()
        yield self._compare("A", "Attention over the hybrid features", plan.WITH_ATTENTION)
        yield self._compare("B", "Age with and without speakers kept apart", plan.LEAKAGE)
        yield self._beside_the_edge_model()

    def _known(self, head: str, among: np.ndarray) -> Indices:
        return np.flatnonzero(among & (self._data.classes(head) >= 0))

    def _held_out(self, trial: Trial) -> Indices:
        return self._data.split(trial.head, trial.english, trial.split)[1]

    def _answers(self, trial: Trial, rows: Indices) -> list[Answer]:
        if not self._trials.can_run(trial):
            return []
        labels, guesses = LABELS[trial.head], self._trials.guesses(trial)
        estimates = [Estimate(label, 1, {label: 1}) for label in labels]
        return [self._answer(trial.head, row, estimates[guesses[row]]) for row in rows]

    def _answer(self, head: str, row: int, estimate: Estimate | None) -> Answer:
        clip = self._data.clips[row]
        return Answer(str(clip.truth(head, AGES)), estimate, clip.speaker)

    def _data_table(self) -> Table:
        data, rows = self._data, []
        for name, trial in (
            ("gender, all languages", plan.ALL_LANGUAGES["gender"]),
            ("gender, English", plan.PROPOSED),
            ("age, all languages", plan.ALL_LANGUAGES["age"]),
        ):
            outside = self._known(trial.head, data.is_outside)
            parts = (*data.split(trial.head, trial.english, trial.split), outside)
            rows.append([name, *(f"{len(p)} / {len(set(data.speakers[p]))}" for p in parts)])
        limits = "; ".join(
            f"{name} {b.steps:g} on a map of {b.map_side}" for name, b in BUDGETS.items()
        )
        note = "Scores are percentages; precision, recall and F1 are means over the classes. "
        note += (
            "The networks had the paper's full recipe."
            if self._trials.full
            else f"Steps at most: {limits}."
        )
        return Table(
            "Data", "Clips / speakers", ("", "training", "held out", "outside"), rows, note
        )

    def _compare(
        self, number: str, title: str, trials: Mapping[str, Trial], outside: bool = False
    ) -> Table:
        rows, answers = [], []
        for name, trial in trials.items():
            asked = (
                self._known(trial.head, self._data.is_outside) if outside else self._held_out(trial)
            )
            answers = self._answers(trial, asked)
            rows.append([name, *_cells(answers, trial.head)])
        note = (
            ""
            if answers
            else "It needs --outside."
            if outside
            else "Too few clips are labelled for it."
        )
        if answers and len({trial[2:] for trial in trials.values()}) == 1:
            commonest = np.unique([answer.truth for answer in answers], return_counts=True)[1].max()
            note = f"Always guessing the commonest class scores {commonest / len(answers):.1%}."
        return _table(number, title, ("", *_HEADER), rows, note)

    def _fold_scores(self, features: str) -> list[list[float]]:
        each = [self._answers(trial, self._held_out(trial)) for trial in plan.BY_FOLD[features]]
        return [_scores(answers, "gender")[: len(_SCORES)] for answers in each] if all(each) else []

    def _folds(self) -> Table:
        scores = self._fold_scores("hybrid")
        named = {f"fold {number}": row for number, row in enumerate(scores, 1)}
        if scores:
            named |= {
                "mean": np.mean(scores, 0).tolist(),
                "deviation": np.std(scores, 0, ddof=1).tolist(),
            }
        rows = [[name, *(f"{value:.1f}" for value in row)] for name, row in named.items()]
        title = "EfficientNet-Lite on the hybrid features, English, five folds by speaker"
        return _table(
            "7", title, ("", *_SCORES.values()), rows, "" if rows else "Too few speakers."
        )

    def _t_tests(self) -> Table:
        accuracies = {name: [row[0] for row in self._fold_scores(name)] for name in plan.BY_FOLD}
        rows, hybrid = [], accuracies["hybrid"]
        for name, own in accuracies.items() if hybrid else ():
            test = ["", ""]
            if np.ptp(np.subtract(hybrid, own)):
                t, p = ttest_rel(hybrid, own)
                test = [f"{t:.2f}", f"{p:.2g}"]
            rows.append([name, f"{np.mean(own):.1f} ± {np.std(own, ddof=1):.1f}", *test])
        title = "Paired t-tests of the hybrid against each other set, over the five folds"
        note = "The folds share training speakers, so the p-values are too hopeful."
        return _table("10b", title, ("", "accuracy", "t(4)", "p"), rows, note)

    def _fairness(self) -> Table:
        trial = plan.ALL_LANGUAGES["gender"]
        held, rows = self._held_out(trial), []
        answers = self._answers(trial, held)
        for label in LABELS["gender"] if answers else ():
            rows.append([label, *_rates(answers, label, f"recall_{label}", f"f1_{label}"), "", ""])
        rows += _disparity("between genders", answers, [answer.truth for answer in answers], True)
        resources = [resources_of(self._data.clips[row].language) for row in held]
        known = [(a, group) for a, group in zip(answers, resources, strict=False) if group]
        for name in sorted({group for _, group in known}, reverse=True):
            some = [answer for answer, group in known if group == name]
            rows.append([f"{name} languages", *_rates(some, _POSITIVE, "accuracy", "f1"), "", ""])
        rows += _disparity(
            "between those", [a for a, _ in known], [group for _, group in known], False
        )
        header = ("", "accuracy", "F1", "FPR", "FNR", "demographic parity", "equal opportunity")
        note = (
            "A gender's row takes that gender as positive, and a language's takes female. Between "
            "genders, parity compares how often each is called female, which a right model makes "
            "near 1, and opportunity compares their recalls."
        )
        return _table(
            "11", "Fairness of the hybrid EfficientNet-Lite, all languages", header, rows, note
        )

    def _beside_the_edge_model(self) -> Table:
        data, rows = self._data, []
        for name, among in (("test split", data.is_reserved), ("outside", data.is_outside)):
            results = {
                row: self._edge.classify(data.clips[row].path)
                for row in np.flatnonzero(among).tolist()
            }
            for head, trial in plan.ALL_LANGUAGES.items():
                asked = self._known(head, among)
                edge = [self._answer(head, row, getattr(results[row], head)) for row in asked]
                rows.append([f"{head}, {name}: hybrid", *_cells(self._answers(trial, asked), head)])
                rows.append([f"{head}, {name}: edge", *_cells(edge, head)])
        note = "No result, and child, count as wrong. Only the edge model weighs classes equally."
        return _table(
            "C", "The hybrid EfficientNet-Lite beside the edge model", ("", *_HEADER), rows, note
        )


def _table(
    number: str, title: str, header: Sequence[str], rows: list[list[str]], note: str
) -> Table:
    return Table(f"Table {number}", f"Table {number}. {title}", header, rows, note)


def _scores(answers: Sequence[Answer], head: str) -> list[float]:
    labels = sorted({*LABELS[head], *(a.guess for a in answers if a.estimate)})
    scores = classification(answers, labels)["scores"]
    return [
        100 * v
        for v in (*(scores[name]["value"] for name in _SCORES), *scores["accuracy"]["interval"])
    ]


def _cells(answers: Sequence[Answer], head: str) -> list[str]:
    if not answers:
        return [_NO_DATA] * len(_HEADER)
    *values, low, high = _scores(answers, head)
    return [*(f"{value:.1f}" for value in values), f"{low:.1f} to {high:.1f}"]


def _rates(answers: Sequence[Answer], positive: str, *percentages: str) -> list[str]:
    scores = {k: v["value"] for k, v in classification(answers, LABELS["gender"])["scores"].items()}
    (negative,) = set(LABELS["gender"]) - {positive}
    shares = (scores[name] for name in percentages)
    recalls = (scores[f"recall_{label}"] for label in (negative, positive))
    return [
        *(_NO_DATA if share is None else f"{100 * share:.1f}" for share in shares),
        *(_NO_DATA if recall is None else f"{1 - recall:.3f}" for recall in recalls),
    ]


def _disparity(
    name: str, answers: list[Answer], groups: list[str], by_class: bool
) -> list[list[str]]:
    if len(set(groups)) < 2:
        return []
    report = fairness(answers, groups, [_POSITIVE], least_speakers=0)
    gaps = report["differences"][_POSITIVE]
    if by_class:
        gaps["equal_opportunity"] = np.ptp([group["error"] for group in report["groups"].values()])
    return [
        [
            name,
            "",
            "",
            "",
            "",
            *(_NO_DATA if gap is None else f"{gap:.3f}" for gap in gaps.values()),
        ]
    ]
