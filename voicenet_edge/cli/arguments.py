"""Every command and option."""

import math
from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path
from typing import Any

from voicenet_edge import __version__

_FORMATS = ("table", "jsonl", "csv")


def parser() -> ArgumentParser:
    top = ArgumentParser(
        prog="voicenet",
        description="The perceived gender and age group of a voice, on this device.",
    )
    top.add_argument("--version", action="version", version=f"voicenet {__version__}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, job: str, *parents: ArgumentParser) -> ArgumentParser:
        return commands.add_parser(name, help=job, description=job, parents=list(parents))

    bundle = ArgumentParser(add_help=False)
    bundle.add_argument(
        "--model", metavar="NAME", help='"large", or a bundle\'s folder (default: the small model)'
    )
    model = ArgumentParser(add_help=False, parents=[bundle])
    model.add_argument("--backend", default="onnx", help="onnx (the default) or tflite")
    model.add_argument(
        "--site", type=Path, metavar="TOML", help="priors, thresholds and least level"
    )
    report = ArgumentParser(add_help=False)
    report.add_argument("--format", choices=("table", "json", "jsonl", "csv"), default="table")
    output = ArgumentParser(add_help=False)
    output.add_argument("--format", choices=_FORMATS, default="table")
    device = ArgumentParser(add_help=False)
    device.add_argument("--device", help="a microphone's number, or part of its name")
    plot = ArgumentParser(add_help=False)
    plot.add_argument("--plot", type=_picture, metavar="FILE", help="also draw it: PNG, SVG or PDF")
    html = ArgumentParser(add_help=False)
    html.add_argument("--html", type=Path, metavar="FILE", help="also write the figures as a page")
    repeated: dict[str, Any] = {"action": "append", "default": []}
    noise = ArgumentParser(add_help=False)
    noise.add_argument(
        "--noise",
        type=Path,
        metavar="DATA",
        help="a manifest of other sounds; repeatable",
        **repeated,
    )

    many = ArgumentParser(add_help=False, parents=[model, html])
    many.add_argument("--jobs", type=_count, metavar="N", help="default: a process a core")
    many.add_argument("--output", type=Path, metavar="FILE", help="write there, and resume")
    many.add_argument(
        "--channel", type=_channel, metavar="N", help='from 1, or "each" (default: all together)'
    )
    many.add_argument("--track", type=_ordinal, metavar="N", help="a sound track, from 1")
    paths = "a file, a folder, an archive, a manifest, or - for stdin"
    channel = ArgumentParser(add_help=False)
    channel.add_argument(
        "--channel", type=_ordinal, metavar="N", help="hear this one alone, from 1"
    )

    classify = command("classify", "one result for each file", many)
    classify.add_argument("paths", nargs="*", metavar="PATH", help=paths)
    classify.add_argument("--samples", action="store_true", help="the bundled synthetic voices")
    classify.add_argument("--format", choices=_FORMATS)
    classify.add_argument("--summary", action="store_true", help="the balance, and doubtful labels")

    segment = command("segment", "timelines of long recordings, and speaking times", many, plot)
    segment.add_argument("paths", nargs="+", metavar="PATH", help=paths)
    segment.add_argument("--gaps", action="store_true", help="also list music, noise and silence")
    segment.add_argument("--times", type=Path, metavar="FILE", help="the speaking times, as CSV")
    segment.add_argument(
        "--format", choices=(*_FORMATS, "rttm", "textgrid", "audacity"), type=str.lower
    )

    listen = command("listen", "events from a microphone", model, output, device, channel)
    listen.add_argument("--seconds", type=_positive, help="stop after this long")
    listen.add_argument("--visits", action="store_true", help="pool each person's utterances")
    listen.add_argument("--stdin", action="store_true", help="read WAV, or raw 16-bit PCM")
    listen.add_argument("--rate", type=int, help="raw PCM's sample rate in Hz")
    listen.add_argument("--channels", type=int, help="its channel count (default: 1)")

    doctor = command(
        "doctor", "check the model and the microphone, and name the fix", model, device
    )
    doctor.add_argument("--seconds", type=_positive, default=3, help="how long to listen")

    _add_serve(command("serve", "the kiosk server and its page", model, device, channel))

    explain = command("explain", "what a result rests on", model, report, plot)
    explain.add_argument("path", metavar="FILE", help="a short recording, or - for stdin")

    evaluate = command("evaluate", "accuracy, calibration and fairness", model, report, noise, html)
    evaluate.add_argument("data", type=Path, nargs="+", metavar="DATA", help="manifests to pool")
    evaluate.add_argument(
        "--split", help="train, dev, test or all (default: test, if there is one)"
    )
    evaluate.add_argument("--no-stress", action="store_true", help="skip the stress conditions")
    evaluate.add_argument(
        "--training", type=Path, metavar="DIR", help="refuse speakers that this run trained on"
    )

    bench = command("bench", "latency, throughput and memory on this device", bundle, report, plot)
    bench.add_argument("--backend", help="onnx or tflite (default: each that is installed)")
    bench.add_argument("--runs", type=_count, default=300, help="how often to time each thing")
    bench.add_argument("--seconds", type=_positive, default=4, help="how long to time listening")

    learning = ArgumentParser(add_help=False)
    learning.add_argument("--config", type=Path, metavar="TOML", help="settings, over the defaults")
    learning.add_argument(
        "--teacher", metavar="NAME", help="a model or its folder; repeatable", **repeated
    )
    learning.add_argument("--cache", type=Path, metavar="DIR", help="features that runs can share")

    train = command("train", "train, export and calibrate a model", learning, noise, bundle)
    train.add_argument(
        "data", type=Path, nargs="+", metavar="DATA", help="manifests, or Common Voice"
    )
    train.add_argument(
        "--from", dest="start", metavar="CHECKPOINT", help='fine-tune it, or "default"'
    )
    train.add_argument("--large", action="store_true", help="add Whisper's ear for age to --model")
    train.add_argument("--reference", action="store_true", help="the paper's own model")

    reproduce = command("reproduce", "the paper's tables", learning, bundle)
    reproduce.add_argument("data", type=Path, metavar="DATA", help="a manifest, or Common Voice")
    reproduce.add_argument("--out", type=Path, required=True, metavar="DIR", help="for the results")
    reproduce.add_argument("--outside", type=Path, metavar="DATA", help="another corpus: table 9")
    reproduce.add_argument("--full", action="store_true", help="lift the networks' budgets")
    reproduce.add_argument("--jobs", type=_count, metavar="N", help="default: a core each, up to 4")

    calibrate = command("calibrate", "fit a bundle's probabilities to a site", bundle)
    calibrate.add_argument("data", type=Path, metavar="DATA", help="the site's labelled speech")

    export = command("export", "a bundle from a checkpoint", noise)
    export.add_argument("checkpoint", metavar="CHECKPOINT", help='a safetensors file, or "default"')
    export.add_argument(
        "--data", type=Path, help="speech to calibrate on (default: the run's own)", **repeated
    )
    export.add_argument("--precision", choices=("int8", "float32"), default="int8")
    portable = command("portable", "one-file models for other platforms", bundle)
    portable.add_argument("--out", type=Path, required=True, metavar="DIR", help="for the files")
    for maker in (train, calibrate, export):
        maker.add_argument("--out", type=Path, required=True, metavar="DIR", help="the new bundle")
    return top


def _add_serve(serve: ArgumentParser) -> None:
    serve.add_argument("--port", type=int, default=8765, help="default: 8765; 0 takes a free one")
    serve.add_argument("--no-microphone", action="store_true", help="serve uploads alone")
    serve.add_argument("--no-visits", action="store_true", help="judge each utterance by itself")
    serve.add_argument(
        "--pauses", type=Path, metavar="FILE", help="keeps an opt-out (default: beside --counts)"
    )
    add = serve.add_argument_group("access").add_argument
    add("--host", default="127.0.0.1", help="the address to bind; off loopback it needs a token")
    add("--token-file", type=Path, metavar="FILE", help="holds the token; or set VOICENET_TOKEN")
    add(
        "--screen-token-file",
        type=Path,
        metavar="FILE",
        help="a lesser one, for the visitors' page",
    )
    add("--allow-host", action="append", default=[], metavar="NAME", help="a further Host name")
    add("--allow-origin", action="append", default=[], metavar="URL", help="a page's origin")
    add = serve.add_argument_group("counts").add_argument
    add("--counts-only", action="store_true", help="let no single result out")
    add("--counts", type=Path, metavar="FILE", help="keep the counts in this SQLite file")
    add("--expiry-days", type=_positive, metavar="N", help="default: the file's own, at first 90")
    add("--epsilon", type=float, default=1.0, help="for a visit (default: 1; inf: no noise)")
    add("--timezone", metavar="NAME", help="such as Europe/Madrid (default: the system's)")
    add = serve.add_argument_group("limits of uploads").add_argument
    add("--max-upload-mb", type=_positive, default=25, metavar="N", help="default: 25")
    add("--max-seconds", type=_positive, default=600, metavar="N", help="decoded (default: 600)")
    add("--max-uploads", type=_count, default=4, metavar="N", help="at once (default: 4)")


def _picture(text: str) -> Path:
    path = Path(text)
    if path.suffix.lower() not in (".png", ".svg", ".pdf") or not path.parent.is_dir():
        raise ArgumentTypeError(f"{text} must end in .png, .svg or .pdf, in a folder that exists")
    return path


def _ordinal(text: str) -> int:
    if not (text.isdecimal() and int(text)):
        raise ArgumentTypeError(f"{text} is not a number that counts from 1")
    return int(text)


def _channel(text: str) -> int | str:
    return "each" if text.lower() == "each" else _ordinal(text)


def _count(text: str) -> int:
    return math.ceil(_positive(text))


def _positive(text: str) -> float:
    try:
        if 0 < (value := float(text)) < math.inf:
            return value
    except ValueError:
        pass
    raise ArgumentTypeError(f"{text} is not a number over 0")
