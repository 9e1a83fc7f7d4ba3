"""Lets a square of bodies collapse, and writes their picture: python picture.py nbody.png"""

import argparse

from PIL import Image

import gputest

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("path", help="the file to write")
parser.add_argument("--bodies", type=int, default=20_000)
parser.add_argument("--steps", type=int, default=30)
parser.add_argument("--size", type=int, default=400, help="the width and height, in pixels")
options = parser.parse_args()

gputest.configure(checks=False, timeout=None)  # the checks are for the tests
nbody = gputest.compile("nbody.cu")
bodies = nbody.host("draw_bodies")(options.bodies, seed=2026)
bodies = nbody.host("simulate")(bodies, options.steps, dt=0.01, softening=0.01)
rgb = nbody.host("render")(bodies, options.size, brightness=40)
Image.fromarray(rgb.reshape(options.size, options.size, 3)).save(options.path)
