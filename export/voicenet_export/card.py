"""The evaluation report and the model card that go with a newly trained bundle."""

import json
from collections.abc import Sequence

from voicenet_edge.evaluation.page import render_page
from voicenet_edge.evaluation.report import Report, evaluate_clips
from voicenet_edge.evaluation.tables import tables
from voicenet_edge.model.bundle import REFERENCE, Bundle
from voicenet_edge.net import VoiceNet
from voicenet_edge.report.table import Table, as_markdown
from voicenet_training.data.splits import Splits

CARD_FILE = "MODEL_CARD.md"
_MOST_ROWS = 30  # longer tables, such as one of languages, are in the report
_USES = """\
It estimates how a voice is perceived, from binary labels. It knows nobody's identity, and an
abstention does not mean non-binary. It is not for age verification, authentication, forensics, or
any decision about a person's access, price or job. People must be told that it is listening."""


def write_report_and_card(bundle: Bundle, splits: Splits, cautions: Sequence[str]) -> Report:
    has_test = any(clip.gender or clip.age for clip in splits.test)
    clips = splits.test if has_test else splits.dev
    calibrated = 0 if has_test else len({clip.speaker for clip in clips})
    stress = bundle.kind != REFERENCE  # with which it would take longer than the training
    report = evaluate_clips(VoiceNet(bundle.folder), clips, splits.test_sounds, stress, calibrated)
    if not has_test:
        cautions = [*cautions, "there are no test speakers: these figures come from the dev ones"]
    # An error names a file, and a bundle holds no paths.
    public = {**report, "errors": ["a clip could not be read"] * len(report["errors"])}
    (bundle.folder / "report.json").write_text(json.dumps(public, indent=1), encoding="utf-8")
    (bundle.folder / "report.html").write_text(render_page(public), encoding="utf-8")
    facts = [
        (name.replace("_", " "), _in_words(value)) for name, value in bundle.provenance.items()
    ]
    starts = zip(bundle.ages.names, bundle.ages.starts, strict=True)
    facts.append(("age groups", ", ".join(f"{name} from {start}" for name, start in starts)))
    found = [Table("", "Cautions about the data", [""], [[text] for text in cautions])] * bool(
        cautions
    )
    parts = [
        "# Model card\n\nA VoiceNet Edge bundle: the perceived gender and age of a voice.",
        f"## Uses\n\n{_USES}",
        "## Training\n\nBefore you publish it, add the data's licence and credit here.",
        *map(as_markdown, [Table("", "The run", ["", ""], facts), *found]),
        "## Evaluation\n\nThe figures hold for voices like these. `report.html` has all of them.",
        *(as_markdown(table) for table in tables(public) if len(table.rows) <= _MOST_ROWS),
    ]
    (bundle.folder / CARD_FILE).write_text("\n\n".join(parts) + "\n", encoding="utf-8")
    return report


def _in_words(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} ({_in_words(part)})" for name, part in value.items())
    return ", ".join(map(str, value)) or "not named" if isinstance(value, list) else str(value)
