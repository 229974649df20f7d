"""What PyInstaller cannot see: the models, the pages, and the modules that are loaded by name."""

from PyInstaller.utils.hooks import collect_data_files, collect_submodules

datas = [
    *collect_data_files("voicenet_models", excludes=["*.safetensors", "portable"]),
    *collect_data_files("voicenet_edge", excludes=["freezing"]),
]
hiddenimports = [
    "voicenet_edge.net",
    *collect_submodules("voicenet_edge.live"),
    *collect_submodules("voicenet_edge.model"),
]
