"""Writes 1,000 random events for fir.cpp, the filter as a struct, and the results of a NumPy model."""

import numpy as np

Filter = np.dtype([("taps", "i2", 15), ("fraction_bits", "i2")], align=True)
taps = np.loadtxt("lowpass.txt", dtype="i2", skiprows=1, max_rows=1)
np.save("lowpass.npy", np.array((taps, 15), dtype=Filter))


def model(samples: np.ndarray) -> np.ndarray:
    total = np.convolve(samples.astype("i8"), taps)[: len(samples)]
    return np.clip((total + 2**14) >> 15, -32768, 32767).astype("i2")


assert (model(np.loadtxt("samples.txt")) == np.loadtxt("golden.txt")).all()
events = np.random.default_rng(1).integers(-32768, 32768, (1000, 256), dtype="i2")
np.save("events.npy", events)
np.save("model.npy", [model(event) for event in events])
