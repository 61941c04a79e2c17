"""How near each hot path runs to this machine's peak: python -m benchmarks.hot_paths"""

import time

import pcsearch

# isort: split
import torch
from torch.utils.flop_counter import FlopCounterMode

from pcsearch.features.extractor import Extractor

# Name, baseline, first and last layer, the input's channels and side, and whether it trains.
PATHS = [
    ("frozen I+D+D", "I+D+D+M", "stem", "transition2", 3, 224, False),
    ("training M in S3", "I+D+D+M", "stage3_1", "stage3_2", 256, 14, True),
    ("training T in S3", "I+D+D+T", "stage3_1", "stage3_2", 256, 14, True),
    ("training M in S2", "I+D+M+M", "stage2_1", "stage2_5", 128, 28, True),
    ("training T in S2", "I+D+T+T", "stage2_1", "stage2_5", 128, 28, True),
    ("fine-tuning two dense layers", "I+D+D+M", "dense2_11", "dense2_12", 448, 28, True),
]


def best_seconds(step) -> float:
    times = []
    for _ in range(8):
        began = time.perf_counter()
        step().flatten()[0].item()
        times.append(time.perf_counter() - began)
    return min(times)


def main() -> None:
    extractor = Extractor.start()
    runtime = extractor.runtime
    dtype = torch.bfloat16 if runtime.bfloat16 else torch.float32
    square = torch.randn(2048, 2048, dtype=dtype, device=runtime.device)
    peak = 2 * 2048**3 / best_seconds(lambda: square @ square) / 1e9
    print(f"Matrix product on {runtime}: {peak:.0f} GFLOP/s")
    for title, name, first, last, channels, side, trains in PATHS:
        layers = extractor.modules.layers(pcsearch.baseline(name), 2)
        names = [layer.name for layer in layers]
        layers = layers[names.index(first) : names.index(last) + 1]
        build = extractor.modules.trainable if trains else extractor.modules.frozen
        network = torch.nn.Sequential(*map(build, layers)).requires_grad_(trains)
        network.train(not layers[0].frozen)
        batch = 16 if trains else runtime.frozen_batch
        x = torch.randn(batch, side, side, channels, dtype=dtype, device=runtime.device)

        def step(network=network, x=x, trains=trains):
            with runtime.autocast():
                y = network(x.movedim(-1, 1))
            if trains:
                y.backward(y.detach())
            return y

        with FlopCounterMode(display=False) as counter, torch.no_grad(), runtime.autocast():
            network(x.movedim(-1, 1))
        # Training is taken as three forward passes.
        gflop = counter.get_total_flops() * (3 if trains else 1) / 1e9
        seconds = best_seconds(step)
        print(
            f"{title}: {gflop / batch:.2f} GFLOP and {1000 * seconds / batch:.1f} ms an image, "
            f"{gflop / seconds / peak:.0%} of peak"
        )


if __name__ == "__main__":
    main()
