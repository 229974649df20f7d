"""What an operator sets for one place, in a TOML file."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path

from voicenet_edge.errors import UsageError

Priors = Mapping[str, Mapping[str, float]]
Thresholds = Mapping[str, float]


@dataclass(frozen=True)
class Site:
    """The values are checked by the model that takes them."""

    priors: Priors | None = None
    thresholds: Thresholds | None = None
    min_level_db: float | None = None


def read_site(path: Path) -> Site:
    import tomllib  # most runs have no site, and start sooner without it

    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read the site's settings in {path}: {error}") from None
    known = [field.name for field in fields(Site)]
    if unknown := sorted(settings.keys() - known):
        raise UsageError(f"{path}: there is no setting {unknown[0]}; use {', '.join(known)}")
    return Site(**settings)
