"""A bundle with every head, whose networks say what a test tells them to."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from voicenet_edge import VoiceNet
from voicenet_edge.labels import AgeGroups
from voicenet_edge.model.bundle import Bundle, Tuning
from voicenet_edge.model.calibration import Head, Years
from voicenet_edge.model.outputs import STEP_HEADS, Outputs, scaled_years
from voicenet_edge.model.site import Site
from voicenet_edge.pipeline.decision import Decider

CROWD = [0.01] * 100
TUNING = Tuning(
    speech_evidence=6, loudest_other=1, overlap_share=0.25, child_seconds=1.2, child_doubt=0.5
)


def bundle_for(ages=None, deviation=0.5):
    """Its years err by `deviation` in scaled years. Brevity and narrowness each halve gender."""
    ages = ages or AgeGroups()
    gender, age = np.zeros((3, 5, 2)), np.zeros((3, 5, 3))
    gender[:, :2] = np.multiply.outer([1, -0.5, -0.5], np.eye(2))
    age[0, 2:] = np.diag([1, 1 / deviation**2, -0.5 / deviation**2])
    shares = np.array(CROWD) @ Years(CROWD, ages).members
    return Bundle(
        folder=Path("scripted"),
        gender=Head({"female": 0.5, "male": 0.5}, 0.85, {"onnx": gender.tolist()}),
        age=Head(
            dict(zip(ages.names, shares, strict=True)), 0.6, {"onnx": age.tolist()}, [], CROWD
        ),
        ages=ages,
        outputs=Outputs(),
        tuning=TUNING,
        checksums={},
        provenance={},
    )


class Networks:
    """Each step head is a number, or a function of the step's time in seconds."""

    age_window = None

    def __init__(self, female=6, child=-9, years=40, **heads):
        self._logits = np.array([female / 2, -female / 2, child, scaled_years(years)], "f4")
        self._heads = {"speech": 4, "cue": female, "overlap": -4, "music": -4, **heads}

    def initial_state(self):
        return {"steps": np.zeros(1)}

    def encode(self, steps, state):
        time = (state["steps"] + np.arange(len(steps))) * 0.04
        heads = (self._heads[name] for name in STEP_HEADS)
        logits = np.stack([head(time) if callable(head) else head + 0 * time for head in heads], 1)
        return (
            np.ones((len(steps), 2), "f4"),
            logits.astype("f4"),
            {"steps": state["steps"] + len(steps)},
        )

    def classify(self, statistics):
        return self._logits


def scripted(ages=None, site=None, tuning=TUNING, **script):
    net = VoiceNet.__new__(VoiceNet)
    net.bundle, net.backend = replace(bundle_for(ages), tuning=tuning), "onnx"
    net.heads = Decider(net.bundle, Networks(**script), "onnx", site or Site())
    net._reference = None
    return net
