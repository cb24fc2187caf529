"""Choosing a device, where torch sees a GPU that may not work."""

import warnings

import pytest
import torch

from mcn_uima import McnError, device
from mcn_uima.device import Device, choose_device

NO_KERNEL = "CUDA error: no kernel image is available for execution on the device"


@pytest.fixture
def gpu(monkeypatch):
    """One GPU, whose tensors are the CPU's."""
    monkeypatch.setattr(device, "_has_gpu_driver", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(Device, "torch_device", torch.device("cpu"))


@pytest.fixture
def old_gpu(gpu, monkeypatch):
    def fail(*_):
        warnings.warn("Found GPU0 Tesla V100\nof cuda capability 7.0", stacklevel=1)
        raise RuntimeError(f"{NO_KERNEL}\nCUDA kernel errors might be asynchronously reported")

    monkeypatch.setattr(torch.Tensor, "__matmul__", fail)


@pytest.mark.parametrize("name", ["auto", "cuda", "cuda:0"])
def test_a_gpu_that_works_is_used(gpu, caplog, name):
    assert choose_device(name) == Device("cuda:0", half=True)
    assert not caplog.text


def test_auto_passes_over_a_gpu_that_fails(old_gpu, caplog, recwarn):
    assert choose_device("auto") == Device("cpu")
    [warning] = caplog.messages
    assert warning.endswith(f"{NO_KERNEL}. Using the CPU.")
    assert not recwarn


def test_a_gpu_that_was_asked_for_fails_in_one_line(old_gpu):
    with pytest.raises(McnError, match=rf"\AThe GPU cuda:0 .*{NO_KERNEL}\. .*--device cpu\.\Z"):
        choose_device("cuda")
