"""Train a convolutional network to read handwritten digits.

Run it with `python samples/digits.py`, after `pip install ".[samples]"`. It saves a plot.

The data come with scikit-learn: 1,797 images of 8 x 8 pixels from "Optical Recognition of
Handwritten Digits", by E. Alpaydin and C. Kaynak (1998), in the UCI Machine Learning Repository.
"""

import argparse

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from tqdm import trange

import s2sad
from s2sad import nn, optim

BATCH = 32
SHOWN = 8


class Reader(nn.Module):
    def __init__(self) -> None:
        self.first = nn.Conv2d(1, 16, 3, padding=1)
        self.second = nn.Conv2d(16, 32, 3, padding=1)
        self.dropout = nn.Dropout(0.25)
        self.decide = nn.Linear(32 * 4 * 4, 10)

    def forward(self, images: np.ndarray) -> np.ndarray:
        features = nn.relu(self.second(nn.relu(self.first(images))))
        features = nn.max_pool2d(features, 2).reshape(len(images), -1)
        return self.decide(self.dropout(features))


def plot(losses, accuracies, images, guesses, labels) -> Figure:
    figure = Figure(figsize=(9, 5), layout="constrained")
    top, bottom = figure.subfigures(2, height_ratios=(3, 1.2))
    left, right = top.subplots(1, 2)
    epochs = range(1, len(losses) + 1)
    left.semilogy(epochs, losses)
    left.set(xlabel="epoch", ylabel="training loss")
    right.plot(epochs, accuracies)
    right.set(xlabel="epoch", ylabel="held-out accuracy")
    bottom.suptitle("Held-out digits, mistakes first")
    order = np.argsort(guesses == labels, kind="stable")
    for axes, k in zip(bottom.subplots(1, SHOWN), order, strict=False):
        axes.imshow(images[k, 0], cmap="gray_r")
        axes.set_title(f"{labels[k]} read as {guesses[k]}", fontsize=9)
        axes.set_axis_off()
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--epochs", type=int, default=15)
    parser.add_argument("--plot", default="digits.png", help="the file to save the plot to")
    options = parser.parse_args()
    if options.epochs < 1:
        parser.error("--epochs must be at least 1")

    digits = load_digits()
    pixels = (digits.images[:, None] / 16).astype(np.float32)
    images, test_images, labels, test_labels = train_test_split(
        pixels, digits.target, random_state=0
    )

    nn.seed(0)
    net, rng = Reader(), np.random.default_rng(0)
    adam = optim.Adam(net.parameters(), lr=0.003)

    @s2sad.value_and_grad(argnums=None, params=net.parameters())
    def loss(images, labels):
        return nn.cross_entropy(net(images), labels)

    losses, accuracies = [], []
    progress = trange(options.epochs, unit="epoch", postfix="compiling")
    for _ in progress:
        net.train()
        values = []
        for batch in np.array_split(rng.permutation(len(images)), len(images) // BATCH):
            value, gradients = loss(images[batch], labels[batch])
            adam.step(gradients)
            values.append(value)
        guesses = net.eval()(test_images).argmax(axis=1)
        losses.append(np.mean(values))
        accuracies.append(np.mean(guesses == test_labels))
        progress.set_postfix(loss=losses[-1], accuracy=accuracies[-1])

    plot(losses, accuracies, test_images, guesses, test_labels).savefig(options.plot)
    print(f"Read {accuracies[-1]:.1%} of {len(test_labels)} held-out digits; see {options.plot}")


if __name__ == "__main__":
    main()
