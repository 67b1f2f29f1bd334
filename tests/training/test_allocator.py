import platform
import subprocess
import sys

import pytest

UNDER_A_LIMIT = """
import mmap, resource
from idnt_jax.training.allocator import keep_large_buffers
resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30))
keep_large_buffers()
mmap.mmap(-1, 2 << 30)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc's allocator is set")
def test_a_limited_address_space_is_left_free():
    assert subprocess.run([sys.executable, "-c", UNDER_A_LIMIT]).returncode == 0
