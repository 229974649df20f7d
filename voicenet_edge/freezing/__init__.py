"""PyInstaller's hooks, which it finds through an entry point."""

from pathlib import Path


def hook_folders() -> list[str]:
    return [str(Path(__file__).with_name("hooks"))]
