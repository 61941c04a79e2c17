"""Recognising turned, flipped and rescaled copies of an image from its pixels alone."""

from pcsearch.data.duplicates.clusters import describe, find_copies
from pcsearch.data.duplicates.signatures import SIGNATURE_VERSION

__all__ = ["SIGNATURE_VERSION", "describe", "find_copies"]
