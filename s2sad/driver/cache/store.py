"""The cache on disk: private, checksummed, bounded, and shared between processes without locks.

An entry is a folder. It is filled under a draft name and renamed into place, so others see all
of it or none of it. Numba unpickles and runs what an entry holds, hence the care over ownership.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import shutil
import stat
import sys
import time
import uuid
from dataclasses import dataclass
from pathlib import Path

SIZE_LIMIT = 512 << 20
_KEY_LENGTH = 32
_CHECKSUMS = "checksums.txt"
_ENTRY_OR_DRAFT = re.compile(rf"s2sad-[0-9a-f]{{{_KEY_LENGTH}}}(\.[0-9a-f]{{32}})?")
_ABANDONED_AFTER_SECONDS = 24 * 3600


def cache_dir() -> Path:
    """`S2SAD_CACHE_DIR`, or else a folder in the user's cache. It may not exist yet."""
    if configured := os.environ.get("S2SAD_CACHE_DIR"):
        return Path(os.path.abspath(os.path.expanduser(configured)))
    if sys.platform == "win32":
        base = os.environ.get("LOCALAPPDATA") or "~/AppData/Local"
    elif sys.platform == "darwin":
        base = "~/Library/Caches"
    else:
        base = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return Path(os.path.abspath(os.path.expanduser(base)), "s2sad")


@dataclass(frozen=True)
class CacheInfo:
    directory: Path
    entries: int
    size: int
    size_limit: int
    problem: str | None  # why nothing can be kept in `directory`, if that is so


def cache_info() -> CacheInfo:
    root = cache_dir()
    entries = [folder for folder in _our_folders(root) if not folder.suffix]
    return CacheInfo(root, len(entries), sum(map(_size, entries)), SIZE_LIMIT, _problem(root))


def clear_cache() -> int:
    """Delete every entry and nothing else in the folder; return how many went."""
    folders = _our_folders(cache_dir())
    for folder in folders:
        _discard(folder)
    return sum(not folder.suffix and not folder.exists() for folder in folders)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:_KEY_LENGTH]


class Entry:
    """The folder for one key."""

    def __init__(self, key: str) -> None:
        self.root = cache_dir()
        self.path = self.root / f"s2sad-{key}"

    def read(self) -> dict[str, bytes]:
        """Its files, if they are exactly those that were written, and only we could alter them."""
        with contextlib.suppress(OSError):
            if _is_private(self.root) and _is_private(self.path):
                files = {file.name: file.read_bytes() for file in self.path.iterdir()}
                if files.pop(_CHECKSUMS, None) == self._checksums(files):
                    with contextlib.suppress(OSError):
                        os.utime(self.path)  # eviction goes by this
                    return files
        return {}

    def write(self, files: dict[str, bytes]) -> None:
        """Unless the disk is full or the cache cannot be used, which is no reason to fail."""
        draft = _draft_name(self.path)
        with contextlib.suppress(OSError):
            self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
            if _is_private(self.root):
                draft.mkdir(mode=0o700)
                for name, content in {**files, _CHECKSUMS: self._checksums(files)}.items():
                    (draft / name).write_bytes(content)
                self.discard()
                draft.rename(self.path)
                _evict(self.root, spare=self.path)
        shutil.rmtree(draft, ignore_errors=True)

    def discard(self) -> None:
        _discard(self.path)

    def _checksums(self, files: dict[str, bytes]) -> bytes:
        rows = [f"{hashlib.sha256(files[name]).hexdigest()}  {name}" for name in sorted(files)]
        return os.fsencode("\n".join([self.path.name, *rows]) + "\n")


def _is_private(folder: Path) -> bool:
    if sys.platform == "win32":
        return True
    status = folder.stat()
    return status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _problem(root: Path) -> str | None:
    existing = next(path for path in (root, *root.parents) if os.path.exists(path))
    if not existing.is_dir() or not os.access(existing, os.W_OK | os.X_OK):
        return "it cannot be written to"
    if existing == root and not _is_private(root):
        return "other users can write to it"
    return None


def _our_folders(root: Path) -> list[Path]:
    try:
        return [path for path in root.iterdir() if _ENTRY_OR_DRAFT.fullmatch(path.name)]
    except OSError:
        return []


def _draft_name(folder: Path) -> Path:
    return folder.with_suffix(f".{uuid.uuid4().hex}")


def _size(folder: Path) -> int:
    try:
        with os.scandir(folder) as files:
            return sum(file.stat().st_size for file in files)
    except OSError:
        return 0


def _discard(folder: Path) -> None:
    with contextlib.suppress(OSError):
        if folder.is_symlink() or not folder.is_dir():
            folder.unlink()
        else:
            # Renamed first, so that nobody publishes into a half-deleted folder.
            shutil.rmtree(folder.rename(_draft_name(folder)))


def _evict(root: Path, spare: Path) -> None:
    """Keep the most recently used entries that fit, and drop the drafts of killed processes."""
    last_used = {}
    for folder in _our_folders(root):
        with contextlib.suppress(OSError):
            last_used[folder] = folder.stat().st_mtime
    total = 0
    for folder in sorted(last_used, key=last_used.__getitem__, reverse=True):
        if folder.suffix:
            unwanted = time.time() - last_used[folder] > _ABANDONED_AFTER_SECONDS
        else:
            total += _size(folder)
            unwanted = total > SIZE_LIMIT and folder != spare
        if unwanted:
            _discard(folder)
