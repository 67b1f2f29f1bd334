"""The C allocator's settings. They are process-wide, so only commands and scripts change them."""

import ctypes
import mmap
import platform

M_TRIM_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -1, -4, -8
#: This much address space is set aside. Memory is taken only as it is used.
HUGE_PAGE_BYTES = 1 << 31


def keep_large_buffers() -> None:
    """Have glibc reuse a step's large temporaries instead of returning them to the system.

    Mapping them afresh on every step costs a convolutional network up to a quarter of its time.
    Call this before importing anything that starts a thread, as pyarrow does: XLA's threads would
    share that thread's arena.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_ARENA_MAX, 1)  # a thread's own arena maps whatever exceeds 64 MB
        libc.mallopt(M_TRIM_THRESHOLD, -1)  # never
        _ask_for_huge_pages(libc)


def _ask_for_huge_pages(libc: ctypes.CDLL) -> None:
    """Mark the heap's next stretch. A system that declines leaves it in ordinary pages."""
    import resource  # which Windows lacks

    limits = {resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)}
    # Under a limit, libraries and threads' stacks may need that space.
    if limits != {resource.RLIM_INFINITY} or not hasattr(mmap, "MADV_HUGEPAGE"):
        return
    libc.malloc.restype = ctypes.c_void_p
    if block := libc.malloc(ctypes.c_size_t(HUGE_PAGE_BYTES)):
        page = ctypes.c_void_p(block - block % mmap.PAGESIZE)
        libc.madvise(page, ctypes.c_size_t(HUGE_PAGE_BYTES), mmap.MADV_HUGEPAGE)
        libc.free(ctypes.c_void_p(block))
