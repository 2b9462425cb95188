"""Tests saxpy.cpp with the pytest fixture that comes with the xclhost package."""

from typing import Callable

import numpy as np
import pytest

import xclhost


def test_results(xclhost_kernel: Callable[..., xclhost.Kernel]) -> None:
    saxpy = xclhost_kernel("saxpy.cpp", "saxpy")
    y = np.ones(4, np.float32)
    saxpy(2.0, np.ones(4, np.float32), y, 4)
    assert (y == 3).all()


def test_too_large_a_count_is_a_fault(xclhost_kernel: Callable[..., xclhost.Kernel]) -> None:
    saxpy = xclhost_kernel("saxpy.cpp", "saxpy")
    with pytest.raises(xclhost.KernelFault, match="past the end of `y`"):
        saxpy(2.0, np.ones(5, np.float32), np.ones(4, np.float32), 5)
