"""Which extra brings a missing module."""

_MODULES = {
    "serve": "msgspec opendp plotly prometheus_client sse_starlette starlette uvicorn websockets",
    "report": "fairlearn jinja2 markupsafe matplotlib pandas pyroomacoustics scipy sklearn tqdm",
    "train": "accelerate huggingface_hub keras msgspec onnx onnxscript parselmouth safetensors "
    "silero_vad torch transformers",
}
_LEARNING = ("train", "export", "reproduce")


def extra_for(module: str | None, command: str) -> str | None:
    """None where no extra would help: for any other module, or for a part of one that is there."""
    wanted = ("train", "report") if command in _LEARNING else ("serve", "report")
    found = next((extra for extra in wanted if module in _MODULES[extra].split()), None)
    return "train" if found and command in _LEARNING else found
