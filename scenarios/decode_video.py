"""Have ffmpeg write ten red frames, and decode them with torchcodec."""

import ctypes
import subprocess

# conda-forge's ffmpeg needs conda-forge's C++ library, and torch may load the system's older one. See load_ffmpeg.py.
ctypes.CDLL("libstdc++.so.6")

from torchcodec.decoders import VideoDecoder  # noqa: E402

source = ["-f", "lavfi", "-i", "color=red:size=64x48:rate=10:duration=1"]
subprocess.run(["ffmpeg", "-loglevel", "error", *source, "-codec:v", "mpeg4", "red.mp4"], check=True)

decoder = VideoDecoder("red.mp4")
assert len(decoder) == 10, len(decoder)
frame = decoder[5]
assert tuple(frame.shape) == (3, 48, 64), frame.shape
red, green, blue = frame.float().mean(dim=(1, 2)).tolist()
assert red > 240 and green < 15 and blue < 15, (red, green, blue)
