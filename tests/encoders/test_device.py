"""Choosing a device, where torch sees a GPU that may not work."""

import json
import warnings
from pathlib import Path

import pytest
import torch
from helpers import build, note, put, random_concepts

from mcn_uima import McnError, Normalizer, device
from mcn_uima.device import Device, choose_device
from mcn_uima.search import torch_search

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


def test_an_old_driver_is_named_in_the_log_and_the_summary(gpu, monkeypatch, annotate):
    def is_available():
        warnings.warn("CUDA initialization: The NVIDIA driver is too old.\nUpdate it", stacklevel=1)
        return False

    monkeypatch.setattr(torch.cuda, "is_available", is_available)
    put({"in/a.xmi": note("fever")})
    log = annotate("in -o out --summary s.json").stderr
    assert "driver is too old. Using the CPU.\nLinking on cpu.\n" in log
    summary = json.loads(Path("s.json").read_text())
    assert summary["device"] == "cpu"
    assert summary["gpu_passed_over"].endswith("driver is too old.")


def full(*_, **__):
    raise torch.OutOfMemoryError


def test_an_encoder_that_does_not_fit_names_its_size(gpu, model, monkeypatch):
    monkeypatch.setattr(torch.nn.Module, "_apply", full)
    with pytest.raises(McnError, match=r"the encoder needs at least \d+ MiB\. Free some"):
        Normalizer(model)


def test_embeddings_that_do_not_fit_are_still_searched(gpu, model, monkeypatch, caplog):
    texts = ["fevers", "attack of the heart", "parking"]
    expected, on_device = Normalizer(model).link(texts), torch_search._on_device
    monkeypatch.setattr(torch_search, "_on_device", full)
    normalizer = Normalizer(model)
    assert "do not fit in the GPU's memory" in caplog.text
    monkeypatch.setattr(torch_search, "_on_device", on_device)
    assert normalizer.link(texts) == expected


def test_check_gpu_passes_a_sound_gpu_and_fails_a_faulty_one(
    gpu, cli, encoder, tmp_path, monkeypatch
):
    model = build(random_concepts(60), tmp_path / "m", encoder, evidence=False, threshold=0)
    assert "texts a second, on cuda:0" in cli("check-gpu", "--model", model, "--texts", 99).stdout
    on_device = torch_search._on_device
    monkeypatch.setattr(torch_search, "_on_device", lambda *given: on_device(*given).flip(0))
    assert "answers differ" in cli("check-gpu", "--model", model, "--texts", 99, status=1).stderr


def test_a_gpu_that_was_asked_for_fails_in_one_line(old_gpu):
    with pytest.raises(McnError, match=rf"\AThe GPU cuda:0 .*{NO_KERNEL}\. .*--device cpu\.\Z"):
        choose_device("cuda")
