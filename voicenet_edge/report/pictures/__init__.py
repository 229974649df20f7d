"""Results drawn with Matplotlib, which the extra `report` installs."""

import base64
import io

from matplotlib.figure import Figure

from voicenet_edge.results import UNSURE


def add_title(figure: Figure, text: str) -> None:
    """A file's name stays text: Matplotlib would read what stands between dollars as a formula."""
    figure.suptitle(text.encode(errors="replace").decode(), parse_math=False)


def colour_of(index: int, label: str) -> str:
    return "0.65" if label == UNSURE else f"C{index}"


def as_base64(figure: Figure) -> str:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=130, metadata={"Software": None})
    return base64.b64encode(file.getvalue()).decode()
