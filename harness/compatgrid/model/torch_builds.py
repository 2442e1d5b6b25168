"""`torch_backend`, which chooses among PyTorch's own builds. Its words and its packages are those of uv's option."""

import re
from collections.abc import Mapping

PUBLIC_INDEXES = "https://download.pytorch.org/whl"  # each back end has an index below it
ORDINARY = "none"  # the packages come from the same index as all others
WORDS = re.compile(rf"{ORDINARY}|auto|cpu|xpu|cu[1-9][0-9]{{1,2}}|rocm[0-9]{{1,2}}(\.[0-9]){{1,2}}")
TORCH_PACKAGES = (
    "fbgemm-gpu",
    "fbgemm-gpu-genai",
    "pytorch-triton",
    "pytorch-triton-rocm",
    "pytorch-triton-xpu",
    "torch",
    "torch-tensorrt",
    "torchao",
    "torcharrow",
    "torchaudio",
    "torchcodec",
    "torchcsprng",
    "torchdistx",
    "torchrec",
    "torchserve",
    "torchtext",
    "torchtune",
    "torchvision",
    "triton",
    "triton-rocm",
    "triton-xpu",
    "xformers",
)


def read_torch_backend(text: str) -> str:
    if not WORDS.fullmatch(text.lower()):
        raise ValueError(f"{text!r} is not one of PyTorch's builds; write cpu, auto, none, or one such as cu126")
    return text.lower()


def chosen_backend(setting: str, axes: Mapping[str, str]) -> str | None:
    """Returns the back end that a cell with this setting gets, or None if its torch is the ordinary index's."""
    if setting == ORDINARY:
        return None
    if setting != "auto":
        return setting
    if "cuda" in axes:
        return "cu" + axes["cuda"].replace(".", "")
    if axes.get("device", "cpu") == "cpu":
        return "cpu"
    return None  # on Linux, PyPI's torch is a build for CUDA
