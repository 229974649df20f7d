"""What in the data would teach the model something other than voices."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from voicenet_edge.audio.source import Source
from voicenet_edge.corpus.manifest import Clip
from voicenet_edge.labels import GENDERS, AgeGroups
from voicenet_training.data.splits import Splits

_NEARLY_ALL, _MOST_OF_OTHERS = 0.95, 0.5


def audit(splits: Splits) -> list[str]:
    """Opens every training clip, so that an unreadable one is refused before the long work."""
    rates = [f"at {next(iter(Source(clip.path)), (0,))[0]} Hz" for clip in splits.train]
    corpora = [f"from {clip.corpus or 'no named corpus'}" for clip in splits.train]
    cautions = []
    for head, labels in (("gender", GENDERS), ("age", splits.ages.names)):
        train, dev = (_truths(clips, head, splits.ages) for clips in (splits.train, splits.dev))
        for label in labels if any(train) else ():  # data with none of them means to teach none
            if label not in train:
                cautions.append(f"the {head} group {label} is empty, so this data cannot teach it")
            elif label not in dev:
                cautions.append(f"the {head} group {label} has no dev speaker to calibrate it")
        cautions += [*_ties(train, corpora), *_ties(train, rates)]
    return cautions


def _truths(clips: Sequence[Clip], head: str, ages: AgeGroups) -> list[str | None]:
    return [clip.truth(head, ages) for clip in clips]


def _ties(truths: Sequence[str | None], origins: Sequence[str]) -> Iterator[str]:
    of_label: dict[str, Counter[str]] = defaultdict(Counter)
    for truth, origin in zip(truths, origins, strict=True):
        if truth:
            of_label[truth][origin] += 1
    everyone: Counter[str] = sum(of_label.values(), Counter())
    for label, own in of_label.items():
        (origin, count), others = own.most_common(1)[0], everyone - own
        if count >= _NEARLY_ALL * own.total() and others[origin] < _MOST_OF_OTHERS * others.total():
            yield (
                f"the label {label} is tied to its origin: {count / own.total():.0%} of its clips "
                f"are {origin}, against {others[origin] / others.total():.0%} of the others, so "
                f"the model may learn that in place of the voice"
            )
