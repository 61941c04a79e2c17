"""CLAHE and scaling, shared by training and prediction."""

import cv2
import numpy as np
import torch

from pcsearch.candidate import Clahe, Preprocessing

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


def equalise(pixels: np.ndarray, clahe: Clahe | None) -> np.ndarray:
    """CLAHE on the Y of YUV, which leaves the stain's colour alone."""
    if clahe is None:
        return pixels
    yuv = cv2.cvtColor(pixels, cv2.COLOR_RGB2YUV)
    yuv[..., 0] = cv2.createCLAHE(clahe.clip_limit, (clahe.grid, clahe.grid)).apply(yuv[..., 0])
    return cv2.cvtColor(yuv, cv2.COLOR_YUV2RGB)


def normalise(images: torch.Tensor, preprocessing: Preprocessing) -> torch.Tensor:
    """uint8 N×H×W×3 to float N×3×H×W. The memory stays channels-last."""
    scaled = images / 255
    if preprocessing.normalise == "imagenet":
        scaled = (scaled - scaled.new_tensor(IMAGENET_MEAN)) / scaled.new_tensor(IMAGENET_STD)
    return scaled.permute(0, 3, 1, 2)
