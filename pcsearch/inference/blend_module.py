"""An ensemble as one torch module, for a user's own code."""

import numpy as np
import torch
from torch import Tensor, nn

from pcsearch.config.preprocessing import Preprocessing
from pcsearch.data.pixels import resize
from pcsearch.data.transforms.preprocessing import recolour
from pcsearch.inference.predictor import Predictor


class BlendModule(nn.ModuleList):
    """The members' networks. It maps images that are scaled as `preprocessing` says to scores.

    Their softmax is the model's probabilities. A member that takes another size, or CLAHE, gets
    its pixels through OpenCV, and so passes no gradient back to the images.
    """

    def __init__(self, predictor: Predictor, preprocessing: Preprocessing) -> None:
        super().__init__(predictor.networks)
        self.preprocessing = preprocessing
        self._predictor = [predictor]  # in a list, or it would count as one more member

    def forward(self, images: Tensor) -> Tensor:
        (predictor,) = self._predictor
        mean, std = images.new_tensor(self.preprocessing.scaling())
        pixels = 255 * (images.permute(0, 2, 3, 1) * std + mean)
        inputs = []
        for wanted in predictor.inputs:
            fits = pixels.shape[1:3] == (wanted.side, wanted.side)
            if fits and not wanted.clahe and not wanted.stain_normalisation:
                inputs.append(pixels)
                continue
            arrays = pixels.detach().round().clamp(0, 255).byte().cpu().numpy()
            prepared = [recolour(resize(one, wanted.side), wanted) for one in arrays]
            inputs.append(torch.as_tensor(np.stack(prepared), device=images.device))
        return predictor(*inputs).clamp(min=1e-30).log()
