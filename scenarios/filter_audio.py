"""Filter two tones with torchaudio. The filter runs in its compiled extension, which must suit the installed torch."""

import math

import torch
import torchaudio

RATE = 16_000
seconds = torch.arange(RATE) / RATE


def loudness_after_lowpass(hertz):
    """The peak of a tone, once the filter has settled."""
    tone = torch.sin(2 * math.pi * hertz * seconds)
    filtered = torchaudio.functional.lowpass_biquad(tone, RATE, cutoff_freq=1000)
    return float(filtered[RATE // 2 :].abs().max())


assert loudness_after_lowpass(100) > 0.9, "the filter damped a low tone"
assert loudness_after_lowpass(6000) < 0.1, "the filter let a high tone through"
