"""A tiny labelled corpus, made from the two samples at several speeds, and a tiny teacher."""

import numpy as np
import soundfile
import soxr
import torch
import transformers
from media import RATE

TINY = """
steps = 160
batch = 16
crop_steps = 30
save_every = 80
learning_rate = 0.01
[network]
width = 16
hidden = 32
blocks = 2
embedding = 16
[teacher]
name = '{teacher}'
layers = [1]
components = 8
[[extra_teachers]]
name = '{whisper}'
layers = [2]
components = 4
share = 0.6
[data]
channel_views = 1
voice_views = 2
synthetic_sounds = 12
rooms = 2
"""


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
    rng, sounds = np.random.default_rng(0), ["path,kind"]
    for index, kind in enumerate(["noise", "music", "singing", "room_response"] * 2):
        time = np.arange(RATE // 10 if "room" in kind else 2 * RATE) / RATE
        wave = (
            np.sin(900 * (index + 1) * time)
            if kind in ("music", "singing")
            else rng.normal(size=len(time))
        )
        soundfile.write(folder / f"{kind}{index}.wav", 0.1 * wave * np.exp(-time), RATE)
        sounds.append(f"{kind}{index}.wav,{kind}")
    (folder / "sounds.csv").write_text("\n".join(sounds))


def write_whisper(folder):
    sizes = {"d_model": 16, "encoder_layers": 3, "decoder_layers": 1}
    for side in ("encoder", "decoder"):
        sizes |= {f"{side}_attention_heads": 2, f"{side}_ffn_dim": 16}
    torch.manual_seed(0)
    model = transformers.WhisperModel(transformers.WhisperConfig(**sizes)).eval()
    model.save_pretrained(folder)
    return model
