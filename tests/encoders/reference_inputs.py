"""Inputs on which the pretrained encoders are compared with their reference implementation."""

import numpy as np

TEXTS = [
    "A gripping, funny and moving film.",
    "",
    "Naïve café prices: 5€ 😀 東京\tand\na line break",
    "The plot wanders on and on without ever arriving anywhere. " * 40,
]


def pattern(size):
    """One smooth colour image, uint8 [1, size, size, 3]."""
    y, x = np.mgrid[:size, :size] / size
    channels = [np.sin(9 * x * y), np.cos(14 * x), np.sin(20 * np.hypot(x - 0.4, y - 0.6))]
    return (127.5 * (1 + np.stack(channels, -1))).astype(np.uint8)[None]
