"""Results drawn with Matplotlib, which the extra `report` installs."""

from matplotlib.figure import Figure


def add_title(figure: Figure, text: str) -> None:
    """A file's name stays text: Matplotlib would read what stands between dollars as a formula."""
    figure.suptitle(text.encode(errors="replace").decode(), parse_math=False)
