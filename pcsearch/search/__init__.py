"""Choosing and running a study's trials: sampler, pruning, baselines and workers."""
