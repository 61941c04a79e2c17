"""The published networks that have no searched dimension: those of the 2022 and 2025 papers."""

from pcsearch.models.papers.config import DeepFeatures, FixedNetwork

__all__ = ["DeepFeatures", "FixedNetwork"]
