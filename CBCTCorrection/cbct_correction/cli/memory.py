"""How a process that does nothing but correct scans holds its memory."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def keep_freed_memory() -> None:
    """glibc hands large arrays back to the system, and every layer and scan would pay for their pages again.

    Not for guided correction, whose arrays of many sizes would leave gaps of a quarter of its memory.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 1 << 30)
