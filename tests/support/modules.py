"""Import generated text from a real file, as a user's code would be."""

import contextlib
import importlib.util
import sys


@contextlib.contextmanager
def imported(source, path):
    path.write_text(source, encoding="utf-8")
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
        yield module
    finally:
        del sys.modules[spec.name]
