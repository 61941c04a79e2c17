import torch

from pcsearch.features.devices import Runtime
from pcsearch.training import doctor
from pcsearch.training.loop import stack


def test_it_needs_no_weights_and_finds_this_device_sound(cli, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.delenv("PCSEARCH_WEIGHTS")
    monkeypatch.setattr(doctor, "_SIZE", 64)
    code, output, _ = cli("doctor")
    assert code == 0 and f"torch {torch.__version__.partition('+')[0]}" in output
    assert output.count("agrees") == 4 and "images a second" in output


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


def test_the_recommended_models_path_is_run_in_the_devices_precision(monkeypatch):
    monkeypatch.setattr(doctor, "_SIZE", 64)
    assert 0 < doctor.check_recommended_path(Runtime(torch.device("cpu"), bfloat16=True)) < 0.1
