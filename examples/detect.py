"""Draws a box round each object that an SSD finds. The model ends in TFLite's detection post-processing."""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

import tercel

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", type=Path)
parser.add_argument("picture", type=Path)
parser.add_argument("result", type=Path, help="the picture to write")
parser.add_argument("--labels", type=Path, help="a name for each class, one a line")
parser.add_argument("--threshold", type=float, default=0.5)
arguments = parser.parse_args()

detector = tercel.ImageInput(tercel.Model.load(arguments.model), letterbox=True)
picture = Image.open(arguments.picture).convert("RGB")
feed = {detector.model.inputs[0].name: np.asarray(picture)}
[boxes], [classes], [scores], _ = tercel.Session(detector.model).run(feed)

# A box is top, left, bottom and right, as fractions of the model's input with its borders.
place = detector.mapping(picture.height, picture.width)
xs = (boxes[:, 1::2] * place.width - place.left) / place.scale_x
ys = (boxes[:, 0::2] * place.height - place.top) / place.scale_y
labels = dict(enumerate(arguments.labels.read_text("utf-8-sig").splitlines())) if arguments.labels else {}
pen = ImageDraw.Draw(picture)
for found in np.flatnonzero(scores >= arguments.threshold):
    (left, right), (top, bottom) = sorted(map(round, xs[found])), sorted(map(round, ys[found]))
    caption = f"{labels.get(int(classes[found]), int(classes[found]))} {scores[found]:.2f}"
    print(caption, "at", left, top, right, bottom)
    pen.rectangle((left, top, right, bottom), outline="red", width=2)
    pen.text((left + 4, top + 2), caption, fill="red")
picture.save(arguments.result)
