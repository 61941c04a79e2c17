"""Giving new layers' BatchNorms the statistics of their final weights."""

from collections.abc import Iterable

import torch
from torch import nn

from pcsearch.features.devices import Runtime
from pcsearch.models.heads import SolvedHead
from pcsearch.models.networks import Batch, NetworkModule


@torch.no_grad()
def refresh_batch_norm(
    network: NetworkModule, batches: Iterable[tuple[slice, Batch]], runtime: Runtime
) -> None:
    """Measure the running statistics again. After few steps they lag, and one class takes all."""
    network.eval()
    norms, last = [], 0
    for at, layer in enumerate(network.layers):
        # A solved head takes its statistics with its solution.
        if not layer.is_new or isinstance(network.module_of(layer), SolvedHead):
            continue
        for part in network.module_of(layer).modules():
            if isinstance(part, nn.BatchNorm1d | nn.BatchNorm2d):
                part.reset_running_stats()
                norms.append(part.train())
                last = at
    if not norms:
        return
    for span, batch in batches:
        for norm in norms:
            # Each batch's share of the rows so far, which makes the statistics a plain mean.
            norm.momentum = (span.stop - span.start) / span.stop
        with runtime.autocast():
            network.run(batch, stop=last + 1)
    network.eval()
