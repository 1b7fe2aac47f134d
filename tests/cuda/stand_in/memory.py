"""Device memory on the host. What is new or has been freed reads as NaN, or as -1."""

import bisect
import collections

import numpy as np

POISON, _EDGE, _QUARANTINE = 0xFF, 256, 1000


class Memory:
    def __init__(self, capacity=2**32):
        self.capacity, self.used = capacity, 0
        self._blocks, self._starts = {}, []
        self._freed = collections.deque(maxlen=_QUARANTINE)  # so that no address comes again soon

    @property
    def free_bytes(self):
        return self.capacity - self.used

    def allocate(self, size):
        block = np.full(size + 2 * _EDGE, POISON, np.uint8)
        start = block.ctypes.data + _EDGE
        self._blocks[start] = block
        bisect.insort(self._starts, start)
        self.used += size
        return start

    def free(self, start):
        self.check_edges(start)
        block = self._blocks.pop(start)
        self._starts.remove(start)
        self.used -= len(block) - 2 * _EDGE
        block[:] = POISON
        self._freed.extend([block] * (len(block) < 2**20))

    def block_of(self, pointer):
        """Its start and its size."""
        position = bisect.bisect_right(self._starts, pointer) - 1
        start = self._starts[position] if position >= 0 else None
        size = len(self._blocks[start]) - 2 * _EDGE if start else 0
        assert start and pointer <= start + size, "this is not device memory, or it has been freed"
        return start, size

    def require(self, pointer, size):
        start, room = self.block_of(pointer) if size else (pointer, 0)
        assert pointer + size <= start + room, "a copy passes the end of an allocation"

    def check_edges(self, start):
        block = self._blocks[start]
        is_whole = (block[:_EDGE] == POISON).all() and (block[-_EDGE:] == POISON).all()
        assert is_whole, "a kernel has written outside an allocation"
