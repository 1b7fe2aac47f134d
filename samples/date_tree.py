"""Estimate the branch lengths of an evolutionary tree from DNA, by maximum likelihood.

The likelihood recurses over a tree of objects, and looks up each branch by name in a dict.
Run it with `python samples/date_tree.py`.
"""

from collections.abc import Iterator

import drawing
import numpy as np
import scipy.optimize

import s2sad

TRUTH = {"human": 0.06, "chimp": 0.08, "hominini": 0.05, "gorilla": 0.12, "orangutan": 0.3}
KAPPA = 3.0  # how much likelier a transition is than a transversion
SITES = 20_000


class Node:
    def __init__(self, name: str, *children: "Node") -> None:
        self.name, self.children = name, children


TREE = Node(
    "root", Node("hominini", Node("human"), Node("chimp")), Node("gorilla"), Node("orangutan")
)


def substitutions(length: float, kappa: float) -> np.ndarray:
    """Kimura's model: the chance that each of A, C, G and T becomes each other."""
    rate = length / (kappa + 2)
    slow, fast = np.exp(-4 * rate), np.exp(-2 * (kappa + 1) * rate)
    chances = np.full((4, 4), (1 - slow) / 4)
    for base in range(4):
        chances[base, base] = (1 + slow + 2 * fast) / 4
        chances[base, (base + 2) % 4] = (1 + slow - 2 * fast) / 4
    return chances


def below(node: Node, lengths: dict, kappa: float, dna: dict) -> np.ndarray:
    """For each site, and each base at `node`, the likelihood of the leaves under it."""
    if not node.children:
        return np.eye(4)[dna[node.name]]
    likelihood = 1.0
    for child in node.children:
        branch = substitutions(lengths[child.name], kappa)
        likelihood = likelihood * (below(child, lengths, kappa, dna) @ branch)
    return likelihood


def surprise(logs: np.ndarray, dna: dict) -> float:
    *lengths, kappa = np.exp(logs)
    by_name = dict(zip(TRUTH, lengths, strict=True))
    return -np.log(below(TREE, by_name, kappa, dna).mean(axis=1)).mean()


def evolve(node: Node, bases: np.ndarray, rng: np.random.Generator) -> Iterator[tuple]:
    if not node.children:
        yield node.name, bases
    for child in node.children:
        thresholds = substitutions(TRUTH[child.name], KAPPA).cumsum(axis=1)[bases, :3]
        yield from evolve(child, (rng.random((SITES, 1)) > thresholds).sum(axis=1), rng)


def draw(figure, fitted: dict[str, float]) -> None:
    axes = figure.subplots()

    def branch(node: Node, x: float, lengths: dict, leaves: list, **style) -> float:
        """Draws what lies beyond `x`, and returns the height of `node`."""
        if not node.children:
            leaves.append(node.name)
            return len(leaves) - 1
        ends = [x + lengths[child.name] for child in node.children]
        pairs = zip(node.children, ends, strict=True)
        heights = [branch(child, end, lengths, leaves, **style) for child, end in pairs]
        axes.hlines(heights, x, ends, **style)
        axes.vlines(x, heights[0], heights[-1], **style)
        return np.mean(heights)

    names: list[str] = []
    branch(TREE, 0.0, TRUTH, [], color="lightgray", linewidth=7)
    branch(TREE, 0.0, fitted, names, color="C0")
    axes.set_yticks(range(len(names)), names)
    axes.set(title="the fitted tree, over the true one in gray", xlabel="substitutions per site")


def main() -> None:
    rng = np.random.default_rng(0)
    dna = dict(evolve(TREE, rng.integers(4, size=SITES), rng))
    start = np.log([0.2] * len(TRUTH) + [1.0])
    # A few dozen calls of whole-array code would not repay compiling.
    value_and_gradient = s2sad.value_and_grad(surprise, backend="numpy")
    fit = scipy.optimize.minimize(value_and_gradient, start, (dna,), jac=True)
    print(f"log likelihood {-fit.fun * SITES:.1f}, after {fit.nfev} gradients\n")
    print(f"{'':12}{'fitted':>8}{'true':>8}")
    for (name, true), fitted in zip((TRUTH | {"kappa": KAPPA}).items(), np.exp(fit.x), strict=True):
        print(f"{name:12}{fitted:8.3f}{true:8.3f}")
    drawing.save("date_tree.png", draw, dict(zip(TRUTH, np.exp(fit.x[:-1]), strict=True)))


if __name__ == "__main__":
    main()
