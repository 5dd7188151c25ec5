"""Models that settings name by a folder."""

from pathlib import Path

from kg_pipeline.schema.ids import digest, digest_bytes
from kg_pipeline.store.paths import at_home

_SAMPLE = 1 << 18


def locate_model(root: Path, model: str) -> str:
    """A model's folder, if the name is one in or relative to the workspace; else the name, for the hub."""
    folder = root / at_home(model)
    return str(folder) if "\0" not in model and folder.is_dir() else model


def model_revision(root: Path, model: str) -> str:
    """Changes when a folder's model is replaced. Every idle run asks, so only the middle of a large file is read."""
    if not (folder := Path(locate_model(root, model))).is_absolute():
        return ""
    samples = []
    for path in sorted(path for path in (*folder.glob("*"), *folder.glob("onnx/*")) if path.is_file()):
        size = path.stat().st_size
        with path.open("rb") as file:
            file.seek(max(size - _SAMPLE, 0) // 2)
            samples.append((path.name, size, digest_bytes(file.read(_SAMPLE))))
    return digest(samples)
