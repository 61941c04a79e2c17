"""Which devices there are, and what to install where an NVIDIA card is there but cannot be used."""

import os
import shutil
import subprocess
import warnings
from dataclasses import dataclass

import torch

from pcsearch.errors import InputError, MachineError

_REINSTALL = (
    "pip install --force-reinstall torch torchvision --index-url https://download.pytorch.org/whl/"
)
_QUERY = ("--query-gpu=name,compute_cap,driver_version", "--format=csv,noheader")
_QUERY_SECONDS = 20


@dataclass(frozen=True)
class Gpu:
    """A card as NVIDIA's driver describes it, whatever torch makes of it."""

    name: str
    capability: float
    driver: int

    def advice(self) -> str:
        if self.capability < 5:
            return "No current torch supports so old a card."
        if self.capability >= 7.5 and self.driver >= 580:
            return f"Install a torch that fits it: {_REINSTALL}cu130"
        if self.capability <= 9 and self.driver >= 525:
            return f"Install a torch that fits it: {_REINSTALL}cu126"
        build = "cu130" if self.capability >= 7.5 else "cu126"
        return f"Update NVIDIA's driver to 580, and then run: {_REINSTALL}{build}"

    def __str__(self) -> str:
        return f"{self.name} (compute capability {self.capability}, driver {self.driver})"


def installed_gpus() -> list[Gpu]:
    """The machine's cards, unless the user has hidden them all."""
    program = shutil.which("nvidia-smi")
    if program is None or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1", "NoDevFiles"):
        return []
    try:
        listed = subprocess.check_output([program, *_QUERY], text=True, timeout=_QUERY_SECONDS)
        rows = [line.rsplit(",", 2) for line in listed.splitlines()]
        return [
            Gpu(name, float(capability), int(driver.partition(".")[0]))
            for name, capability, driver in rows
        ]
    except (OSError, ValueError, subprocess.SubprocessError):
        # The program is often installed on machines that have no card.
        return []


def find_device(name: str) -> torch.device:
    """It leaves no context on a card, and so takes none of its memory."""
    if name == "cpu":
        return torch.device("cpu")
    present = ["cpu"]
    if torch.backends.mps.is_available():
        present.insert(0, "mps")
    if count := _usable_gpus():
        present = ["cuda", *(f"cuda:{number}" for number in range(count)), *present]
    elif (name == "auto" or name.startswith("cuda")) and installed_gpus():
        raise _unusable(0, f"torch {torch.__version__} cannot start CUDA")
    if name != "auto" and name not in present:
        raise InputError(f"There is no device {name!r} here. Use auto, {', '.join(present)}.")
    return torch.device(present[0] if name == "auto" else name)


def worker_devices(name: str, workers: int | None) -> list[str]:
    """A device for each worker. By default there is one worker for each visible GPU."""
    cards = _usable_gpus() if name in ("auto", "cuda") else 0
    devices = [f"cuda:{number}" for number in range(cards)] or [name]
    return [devices[number % len(devices)] for number in range(workers or len(devices))]


def take_gpu(device: torch.device) -> None:
    """Make it this process's own, and try it once, so that no trial is blamed for its faults."""
    try:
        with warnings.catch_warnings(action="ignore"):
            if device.index is not None:
                torch.cuda.set_device(device)
            images = torch.ones(2, 8, 8, 8, device=device)
            convolved = torch.nn.functional.conv2d(images, images)
            (convolved.flatten(1) @ convolved.flatten(1)).sum().item()
    except RuntimeError as error:
        reason = str(error).partition("\n")[0]
        if any(words in reason for words in ("out of memory", "ALLOC_FAILED", "busy")):
            raise MachineError(
                f"{device} is taken or full ({reason}). Stop what else uses it, or pass fewer "
                "--workers or another --device."
            ) from None
        raise _unusable(device.index or 0, reason) from None


def _usable_gpus() -> int:
    # torch counts cards through the driver, also where it cannot use them, and then only warns.
    with warnings.catch_warnings(action="ignore"):
        return torch.cuda.device_count() if torch.cuda.is_available() else 0


def _unusable(number: int, reason: str) -> MachineError:
    cards = installed_gpus()
    if not cards:
        return MachineError(
            f"The GPU cannot be used: {reason}. Check its driver, or pass --device cpu."
        )
    card = cards[min(number, len(cards) - 1)]
    return MachineError(
        f"The {card} cannot be used: {reason}.\n{card.advice()}\nTo go without it, pass "
        "--device cpu."
    )
