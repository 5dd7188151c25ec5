"""The models: names and embeddings. The only home of ONNX, model2vec and the model hub."""

import os

from kg_pipeline.deferred import deferred_modules

# The libraries read these as they are imported, which is always after this package is.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
os.environ.setdefault("HF_HUB_VERBOSITY", "error")

__getattr__ = deferred_modules(__name__)
