"""Launches a kernel whose threads need room of their own in global memory."""

from typing import Any

import numpy as np

from s2sad.runtime.common.memory_limit import memory_limit
from s2sad.runtime.cuda.device import Device
from s2sad.runtime.cuda.kernel_helpers import BLOCK

FIRST_ROOM = 32
AMPLE_SCRATCH = 2**30  # bytes; fewer threads are used rather than more than this


def run_with_scratch(device: Device, kernel: Any, threads: Any, args: Any, areas: Any) -> None:
    """Each of `areas` is the room for one thread, and the dtypes of its columns."""
    each = sum(room * np.dtype(dtype).itemsize for room, dtypes in areas for dtype in dtypes)
    if not isinstance(threads, tuple):
        affordable = min(AMPLE_SCRATCH, memory_limit()) // max(each * BLOCK, 1)
        threads = int(max(min(device.blocks_for(threads), affordable), 1)), BLOCK
    count = int(np.prod(threads[0]) * np.prod(threads[1]))
    if each * count > memory_limit() or (
        each * count > AMPLE_SCRATCH and not device.has_room_for(each * count)
    ):
        raise MemoryError(
            f"{count:,} threads save {each:,} bytes each for the reverse pass, which is more "
            "than the device or S2SAD_MEMORY_LIMIT allows; launch fewer threads at a time"
        )
    for room, dtypes in areas:
        args = [*args, room, *(device.empty(room * count, dtype) for dtype in dtypes)]
    device.launch(kernel, threads, *args)


def launch_with_scratch(
    device: Device, kernel: Any, threads: Any, args: Any, areas: Any, counting: Any = None
) -> None:
    """An area's room is None if it must be counted.

    `counting` is the kernel that does that, the arguments that it changes, and the areas that it
    reads. It gives up if one of those is too small, and is run again with more.
    """
    rooms = [max(room or 0, 0) for room, _ in areas]
    if counting:
        counter, changed, read = counting
        sizes = [(room or FIRST_ROOM) * (k in read) for k, room in enumerate(rooms)]
        while True:
            needs = device.fill(device.empty(len(areas), np.int64), 0)
            copies = [device.copy(x.data) if k in changed else x for k, x in enumerate(args)]
            trial = [(size, dtypes) for size, (_, dtypes) in zip(sizes, areas, strict=True)]
            run_with_scratch(device, counter, threads, [needs, *copies], trial)
            device.settle()
            found = device.to_host(needs.data).tolist()
            if all(found[k] <= sizes[k] for k in read):
                break
            sizes = [max(size, found[k]) * (k in read) for k, size in enumerate(sizes)]
        # With a margin, since the real kernel may round otherwise and so iterate once more.
        rooms = [max(room, n + n // 8 + 2) for room, n in zip(rooms, found, strict=True)]
    chosen = [(room, dtypes) for room, (_, dtypes) in zip(rooms, areas, strict=True)]
    run_with_scratch(device, kernel, threads, args, chosen)
