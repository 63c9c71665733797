"""Trains the built-in digit classifier on digits that it draws itself, and writes the other files of this folder.

Needs torch, onnx and pillow. It is seeded, and takes some seconds on one core.
"""

from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from torch import nn

HERE = Path(__file__).resolve().parent
SIZE = 28

# Each digit's usual forms. A form is strokes, and a stroke is points "xy" on a grid of 0 to 8, with y downwards.
FORMS = {
    "zero": ["40 21 13 15 27 48 67 75 73 61 40"],
    "one": ["40 48", "22 50 58", "22 40 48,28 68"],
    "two": ["12 21 40 61 63 18 78", "11 40 61 63 46 18 37 78"],
    "three": ["11 40 61 62 34 65 67 48 17", "10 70 33 64 76 67 48 17"],
    "four": ["68 60 15 85", "20 15 75,61 68"],
    "five": ["70 20 14 43 64 76 67 48 17"],
    "six": ["60 31 14 17 38 68 76 64 44 16"],
    "seven": ["10 70 38", "10 70 38,24 74"],
    "eight": ["40 21 22 65 67 48 27 25 62 61 40"],
    "nine": ["72 60 30 12 24 54 72 68", "72 60 30 12 24 54 72 75 67 48 17"],
}


def draw(digit: int, random: np.random.Generator, size: int = SIZE) -> NDArray[np.uint8]:
    """A dark digit on light paper, in a shaky hand with a random slant, size and pen."""
    canvas = 4 * size
    image = Image.new("L", (canvas, canvas), int(random.integers(200, 256)))
    distortion = np.diag(random.uniform([0.45, 0.55], [0.7, 0.8])) + random.normal(0, 0.07, (2, 2))
    centre = random.normal(0.5, 0.04, 2)
    ink, pen = int(random.integers(0, 80)), round(canvas * random.uniform(0.04, 0.12))
    for stroke in random.choice(list(FORMS.values())[digit]).split(","):
        points = np.array([[int(x), int(y)] for x, y in stroke.split()]) / 8 - 0.5
        points = canvas * ((points + random.normal(0, 0.03, points.shape)) @ distortion + centre)
        ImageDraw.Draw(image).line(points.ravel().tolist(), ink, pen, joint="curve")
    return np.asarray(image.reduce(4))


def draw_many(count: int, random: np.random.Generator) -> tuple[torch.Tensor, torch.Tensor]:
    digits = np.arange(count) % len(FORMS)
    images = np.stack([draw(int(digit), random) for digit in digits])
    return torch.from_numpy(images[:, None]).float(), torch.from_numpy(digits)


def network() -> nn.Sequential:
    """Its first layer normalises, so it takes pixels of 0 to 255 as they are."""
    layers = [nn.BatchNorm2d(1)]
    for inputs, outputs in (1, 8), (8, 16), (16, 32):
        layers += [nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU(), nn.MaxPool2d(2)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(32 * (SIZE // 8) ** 2, len(FORMS)))


def train(model: nn.Module, images: torch.Tensor, digits: torch.Tensor, steps: int = 600) -> None:
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=steps)
    for batch in torch.randint(len(images), (steps, 32)):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(images[batch]), digits[batch]).backward()
        optimizer.step()
        schedule.step()


def main() -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    model = network()
    train(model, *draw_many(8000, random))
    model.append(nn.Softmax(1)).eval()

    images, digits = draw_many(1000, random)
    print(f"{(model(images).argmax(1) == digits).float().mean():.1%} of {len(images)} new drawings are read correctly")
    names = {"input_names": ["image"], "output_names": ["probabilities"]}
    torch.onnx.export(model, (images[:1],), HERE / "digits.onnx", opset_version=17, dynamo=False, **names)
    (HERE / "labels.txt").write_text("".join(f"{name}\n" for name in FORMS))
    Image.fromarray(draw(7, random, size=112)).save(HERE / "sample.png")


if __name__ == "__main__":
    main()
