"""The stock baseline: the same network in eager fp32, scikit-image's HOG and Sobel, a full Pillow
decode, and a plain training loop."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import skimage
import torch
from PIL import Image, ImageOps
from torch import Tensor, nn

from core.models.config import Model
from core.models.weights import load_network
from core.networks.branch import to_grid
from core.networks.fusion import FusionNetwork
from core.networks.inputs import HogInput, SobelInput


def hog_picture(pixels: np.ndarray) -> np.ndarray:
    grey = skimage.color.rgb2gray(pixels)
    return skimage.feature.hog(grey, visualize=True, transform_sqrt=True)[1]


def sobel_picture(pixels: np.ndarray) -> np.ndarray:
    return skimage.filters.sobel(skimage.color.rgb2gray(pixels))


class SkimageInput(nn.Module):
    """Stands in for a branch's own HOG or Sobel."""

    def __init__(self, original: HogInput | SobelInput) -> None:
        super().__init__()
        self.picture = hog_picture if isinstance(original, HogInput) else sobel_picture
        self.standardise = original.standardise

    def forward(self, rgb: Tensor) -> Tensor:
        photos = rgb.permute(0, 2, 3, 1).byte().cpu().numpy()
        pictures = np.stack([self.picture(pixels) for pixels in photos])
        return self.standardise(torch.from_numpy(pictures)[:, None].float().to(rgb.device))


def with_skimage(network: FusionNetwork) -> FusionNetwork:
    for branch in network.branches.values():
        if isinstance(original := branch.stages.input, HogInput | SobelInput):
            branch.stages.input = SkimageInput(original)
    return network


def decode(path: Path, size: int) -> np.ndarray:
    image = ImageOps.exif_transpose(Image.open(path)).convert("RGB")
    return np.asarray(image.resize((size, size), Image.Resampling.BICUBIC))


def to_batch(photos: Sequence[np.ndarray] | np.ndarray) -> Tensor:
    return torch.tensor(np.stack(photos)).permute(0, 3, 1, 2).contiguous()


class Stock:
    """A model as the stock libraries run it. It has no gate, and gives no verdict."""

    def __init__(self, model: Model) -> None:
        self.network, self.size = with_skimage(load_network(model)), model.config.input_size

    @torch.no_grad()
    def classify(self, photos: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        return self.network(to_batch(photos)).softmax(1).numpy()

    def diagnose(self, path: Path, regions: Sequence[Sequence[float]] = ()) -> np.ndarray:
        """Classify the whole photo, and each of `regions` in the same batch."""
        return self.classify(self._read_views(path, regions))[0]

    def _read_views(self, path: Path, regions: Sequence[Sequence[float]]) -> list[np.ndarray]:
        image = ImageOps.exif_transpose(Image.open(path)).convert("RGB")
        parts = (image.crop(tuple(np.tile(image.size, 2) * region)) for region in regions)
        views = (x.resize((self.size,) * 2, Image.Resampling.BICUBIC) for x in (image, *parts))
        return list(map(np.asarray, views))

    def layercam(self, path: Path, regions: Sequence[Sequence[float]] = ()) -> np.ndarray:
        """Return the map of the whole photo, after classifying any `regions` of it."""
        from pytorch_grad_cam import LayerCAM  # A stock diagnosis must not pay for this import.

        if regions:
            self.classify(self._read_views(path, regions)[1:])
        layers = [
            branch.stages.get_submodule(stage)
            for branch in self.network.requires_grad_().branches.values()
            for stage in branch.spec.usual_cam_stages
        ]
        with LayerCAM(self.network, layers, reshape_transform=to_grid) as cam:
            return cam(to_batch([decode(path, self.size)]), targets=None)


def training_steps(
    network: FusionNetwork,
    paths: Sequence[Path],
    targets: np.ndarray,
    size: int,
    batch: int,
    rate: float,
) -> Iterator[torch.optim.Optimizer]:
    """Adam on every layer in fp32, for ever. Yields after each step."""
    device = next(network.parameters()).device
    optimiser = torch.optim.Adam(with_skimage(network).requires_grad_().parameters(), rate)
    rng = np.random.default_rng(0)
    while True:
        for rows in rng.permutation(len(paths))[: len(paths) // batch * batch].reshape(-1, batch):
            rgb = to_batch([decode(paths[row], size) for row in rows]).to(device)
            loss = nn.functional.cross_entropy(
                network.train()(rgb), torch.tensor(targets[rows]).to(device)
            )
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            loss.item()
            yield optimiser
