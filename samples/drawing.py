"""Lets a sample draw its result, if Matplotlib is installed."""

from collections.abc import Callable
from typing import Any


def save(file: str, draw: Callable[..., None], *args: Any) -> None:
    """Call `draw(figure, *args)`, and save the figure in the current folder."""
    try:
        from matplotlib.figure import Figure
    except ModuleNotFoundError:
        print(f"\nWith Matplotlib installed, this would draw {file}.")
        return
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    draw(figure, *args)
    figure.savefig(file)
    print(f"\nDrew {file}.")
