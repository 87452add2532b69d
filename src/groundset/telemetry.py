"""Keeps dependencies from calling home, in this process and its children only."""

import os

_SWITCHES = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "NNCF_CI": "1",
    "OPENVINO_TELEMETRY_OPTOUT": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "USE_HUB_KERNELS": "NO",  # transformers would fetch and run native code for some layers on a GPU
    "YOLO_AUTOINSTALL": "false",
    "YOLO_OFFLINE": "true",  # Ultralytics has no narrower switch outside the user's own settings file
}


def switch_off_telemetry() -> None:
    """Must run before the libraries are imported, since they read the environment once."""
    os.environ.update(_SWITCHES)
