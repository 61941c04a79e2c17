import torch

from pcsearch.training import doctor
from pcsearch.training.loop import stack


def test_it_needs_no_weights_and_finds_this_device_sound(cli, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.delenv("PCSEARCH_WEIGHTS")
    monkeypatch.setattr(doctor, "_SIZE", 64)
    code, output, _ = cli("doctor")
    assert code == 0 and f"torch {torch.__version__.partition('+')[0]}" in output
    assert output.count("agrees") == 3 and "images a second" in output


def test_wrong_batch_norm_gradients_are_found(cli, monkeypatch):
    def wrong(copies):
        module = grouped(copies)
        for part in module.modules():
            if isinstance(part, torch.nn.BatchNorm2d):
                part.weight.requires_grad_().register_hook(torch.neg)
        return module

    grouped = stack.grouped
    monkeypatch.setattr(stack, "grouped", wrong)
    monkeypatch.setattr(doctor, "_SIZE", 64)
    code, output, error = cli("doctor")
    assert code == 1 and "DIFFERS" in output and "--device cpu" in error
