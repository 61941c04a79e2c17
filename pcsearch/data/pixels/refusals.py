"""Why a file is not one field of view that can be read."""

from pcsearch.errors import InputError

MAX_PIXELS = 50_000_000
TILE_ADVICE = "cut it into fields of view first, with `pcsearch tile`"
EXPORT_ADVICE = "export it as an RGB TIFF or PNG"
SPLIT_ADVICE = "save each field of view as an RGB file of its own"


class UnreadableImageError(InputError):
    """The message follows the file's name and a colon."""


def too_large() -> UnreadableImageError:
    limit = MAX_PIXELS // 10**6
    return UnreadableImageError(f"over the limit of {limit} megapixels; {TILE_ADVICE}")


def damaged(detail: object) -> UnreadableImageError:
    return UnreadableImageError(f"truncated or damaged ({detail})")


def animated() -> UnreadableImageError:
    return UnreadableImageError(f"an animation of several frames; {SPLIT_ADVICE}")


def require_small(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise too_large()
