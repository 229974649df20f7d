"""A tiny labelled corpus, made from the two samples at several speeds, and a tiny teacher."""

import numpy as np
import soundfile
import soxr
import torch
import transformers
from media import RATE


def write_corpus(folder, woman, man):
    torch.manual_seed(0)
    teacher = transformers.Wav2Vec2Config(
        hidden_size=32,
        num_attention_heads=2,
        intermediate_size=32,
        conv_dim=[16] * 7,
        num_hidden_layers=5,
    )
    transformers.Wav2Vec2Model(teacher).save_pretrained(folder / "teacher")
    rows = ["path,speaker,gender,age,split,language"]
    for gender, age, samples in (("female", 20, woman), ("male", 70, man)):
        for index, speed in enumerate(np.linspace(0.95, 1.05, 9)):
            name, start = f"{gender}{index}", index * RATE // 2
            clip = soxr.resample(samples[start : start + 3 * RATE], RATE * speed, RATE)
            soundfile.write(folder / f"{name}.wav", clip, RATE)
            split, language = "train" if index % 3 else "dev", "en" if index % 4 else "sw"
            rows.append(f"{name}.wav,speaker-{name},{gender},{age},{split},{language}")
    soundfile.write(folder / "never.wav", man[3 * RATE :], RATE)
    (folder / "manifest.csv").write_text("\n".join([*rows, "never.wav,held-out,male,70,test,en"]))
