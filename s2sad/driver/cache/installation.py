"""Tells whether s2sad itself has changed."""

import functools
import hashlib
import os
from pathlib import Path


@functools.cache
def own_stamp() -> str:
    stamp = hashlib.sha256()
    for folder, _, names in sorted(os.walk(Path(__file__).parents[2])):
        for name in sorted(name for name in names if name.endswith(".py")):
            with open(os.path.join(folder, name), "rb") as file:
                stamp.update(file.read())
    return stamp.hexdigest()
