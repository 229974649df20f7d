"""Whether `calibrate` does harm: sites of few dev speakers, scored on test speakers.

python benchmarks/calibration.py DATA... [--held-out test]
"""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from fine_tuning import intercom

from voicenet_edge import DataError, VoiceNet
from voicenet_edge.audio.clip import read_clip
from voicenet_edge.audio.pcm import Floats
from voicenet_edge.batch.prevalence import shares
from voicenet_edge.corpus.acoustics import telephone
from voicenet_edge.corpus.manifest import Clip, read_manifest
from voicenet_edge.features.framer import frames_of
from voicenet_edge.model.backends import load_backend
from voicenet_edge.model.bundle import Bundle
from voicenet_edge.model.calibration import CalibratedHead, Reals
from voicenet_export.calibration.outputs import output_for
from voicenet_export.calibration.site import fitted_to_site

SIZES, DRAWS = (4, 8, 20, 200), 20
SITES: dict[str, Callable[[Floats], Floats]] = {
    "as recorded": np.copy,
    "telephone": lambda samples: read_clip(telephone(samples, "GSM610")),
    "intercom": intercom,
}

Rows = Sequence[tuple[Clip, Reals]]


def figures(bundle: Bundle, name: str, rows: Rows) -> list[float]:
    """Log loss under the priors, confidence less accuracy, and whether `--summary` holds."""
    head = CalibratedHead(bundle.heads[name], bundle.ages, "onnx")
    known = [(head.labels.index(t), row) for c, row in rows if (t := c.truth(name, bundle.ages))]
    truth, inputs = map(np.array, zip(*known, strict=True))
    chances, counts = head.by_class(head.distribution(inputs)), np.bincount(truth)
    weights = np.array([*head.priors.values()])[truth] / counts[truth]
    loss = np.average(-np.log(chances[np.arange(len(truth)), truth]), weights=weights)
    excess = np.average(chances.max(1) - (chances.argmax(1) == truth), weights=weights)
    said = np.bincount(chances.argmax(1), minlength=len(counts)).astype(float)
    speakers = len({clip.speaker for clip, _ in rows})
    _, low, high = shares(said, speakers, np.array(bundle.heads[name].confusion))
    true = counts / len(truth)
    return [loss, excess, float(np.mean((low <= true) & (true <= high)))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--held-out", default="test", help="dev holds out half of those speakers")
    args = parser.parse_args()
    bundle, rng = VoiceNet().bundle, np.random.default_rng(0)
    networks = load_backend("onnx", bundle, 1)
    clips = [c for data in args.data for c in read_manifest(data) if c.gender and c.age]
    clips = [clip for clip in clips if clip.split in ("dev", args.held_out)]
    everyone = sorted({clip.speaker for clip in clips if clip.split == "dev"})
    pool = everyone if args.held_out == "test" else everyone[::2]
    audio = [read_clip(clip.path) for clip in clips]
    for site, change in SITES.items():
        outputs = (output_for(frames_of(change(s)), networks, bundle.tuning) for s in audio)
        rows = [(c, o.inputs) for c, o in zip(clips, outputs, strict=True) if o.inputs is not None]
        held_out = [row for row in rows if row[0].speaker not in pool]
        print(f"{site}: log loss, mean (worst); confidence over accuracy; intervals that hold")
        for size in (0, *SIZES):
            fitted = [bundle] * (not size)
            while size and len(fitted) < (DRAWS if size < len(pool) else 1):
                chosen = set(rng.permutation(pool)[:size])
                some = [row for row in rows if row[0].speaker in chosen]
                try:
                    fitted.append(
                        fitted_to_site(bundle, [c for c, _ in some], [i for _, i in some])
                    )
                except DataError:  # all of one gender and age, which the command refuses too
                    continue
            line = f"{size:5} speakers"
            for name in bundle.heads:
                loss, excess, held = np.array([figures(one, name, held_out) for one in fitted]).T
                line += f"  {name} {loss.mean():.3f} ({loss.max():.3f}); {excess.mean():+.3f}; "
                line += f"{held.mean():.0%}"
            print(line, flush=True)


if __name__ == "__main__":
    main()
