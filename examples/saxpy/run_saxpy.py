"""Builds saxpy.cpp and runs it on NumPy arrays."""

import numpy as np

import xclhost

image = xclhost.build("saxpy.cpp", kernels=["saxpy"])
x, y = np.arange(4, dtype=np.float32), np.ones(4, np.float32)
with xclhost.open(image) as devices:
    saxpy = devices.kernel("saxpy")
    saxpy(2.0, x, y, len(x))  # or by name: saxpy(a=2.0, x=x, y=y, n=4)
print(y)
