"""The C allocator's settings. They are process-wide, so only commands and scripts change them."""

import ctypes
import platform

M_TRIM_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -1, -4, -8


def keep_large_buffers() -> None:
    """Have glibc reuse a step's large temporaries instead of returning them to the system.

    Mapping them afresh on every step costs a convolutional network up to a quarter of its time.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_ARENA_MAX, 1)  # a thread's own arena maps whatever exceeds 64 MB
        libc.mallopt(M_TRIM_THRESHOLD, (1 << 31) - 1)
