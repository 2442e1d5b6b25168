"""Load one of ffmpeg's libraries after torch, as torchcodec does."""

import ctypes

import torch  # noqa: F401  it decides which C++ library the process has

assert ctypes.CDLL("libavfilter.so").avfilter_version() > 0
