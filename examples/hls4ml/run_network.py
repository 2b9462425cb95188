"""Runs the network that make_network.py wrote on an emulated card, and compares it with hls4ml's prediction."""

import numpy as np

import xclhost

x, predicted = np.load("x.npy"), np.load("y.npy")
y = np.zeros_like(predicted)
with xclhost.open("network.xclbin") as devices:
    devices.kernel("network")(x, xclhost.Out(y), len(x))
print(f"{np.sum(y == predicted)} of {y.size} scores are exactly those of model.predict")
