"""The leaf detector and the leaf segmenter: two small networks on DINOv2's patch tokens."""

import torch
from torch import Tensor, nn
from torch.nn import functional

TOKEN_WIDTH = 384
GRID_SIZE = 16


def compute_cell_centres() -> Tensor:
    """Return x and y of each patch's centre, as fractions of the photo: (256, 2), row by row."""
    steps = (torch.arange(GRID_SIZE) + 0.5) / GRID_SIZE
    return torch.cartesian_prod(steps, steps).flip(1)


class AffinityBlock(nn.Module):
    """Tells each patch where the patches that resemble it lie: attention over coordinates.

    Patches of one leaf resemble each other, so their mean offset and spread estimate its box.
    Maps (N, width, 16, 16) to the same shape.
    """

    centres: Tensor

    def __init__(self, width: int, head_count: int = 4) -> None:
        super().__init__()
        self.head_count = head_count
        self.norm, self.project = nn.LayerNorm(width), nn.Linear(width, 3 * width)
        self.locality = nn.Parameter(torch.linspace(0, 3, head_count).view(-1, 1, 1))
        self.output = nn.Linear(width + 4 * head_count, width)
        self.register_buffer("centres", compute_cell_centres(), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        projected = self.project(self.norm(x.flatten(2).transpose(1, 2)))
        query, key, value = projected.unflatten(2, (3, self.head_count, -1)).permute(2, 0, 3, 1, 4)
        centres = self.centres.expand(*query.shape[:3], 2)
        # These extra columns subtract locality * squared distance, up to a constant for each row.
        squares, locality = centres.square(), self.locality.exp()
        query = torch.cat([query * query.shape[-1] ** -0.5, 2 * locality * centres], -1)
        query = torch.cat([query, -locality.expand_as(centres)], -1)
        key, value = (torch.cat([part, centres, squares], -1) for part in (key, value))
        pooled = functional.scaled_dot_product_attention(query, key, value, scale=1)
        value, mean = pooled[..., :-4], pooled[..., -4:-2]
        spread = ((pooled[..., -2:] - mean.square()).clamp_min(0) + 1e-3).sqrt()
        features = torch.cat([value, 8 * (mean - centres), 8 * spread], -1)
        update = self.output(features.transpose(1, 2).flatten(2))
        return x + update.transpose(1, 2).unflatten(2, (GRID_SIZE, GRID_SIZE))


class ResidualBlock(nn.Module):
    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            _create_convolution(width, width * 2 // 3, dilation=dilation),
            nn.Conv2d(width * 2 // 3, width, 1),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.layers(x)


class LeafDetector(nn.Module):
    """Maps patch tokens, (N, 16, 16, 384), to a box, (N, 256, 4), and its logit, (N, 256), for
    each patch. The logit's sigmoid estimates the box's IoU with a leaf (Li et al. 2020)."""

    centres: Tensor

    def __init__(self, width: int = 96) -> None:
        super().__init__()
        self.embedding = nn.Sequential(nn.LayerNorm(TOKEN_WIDTH), nn.Linear(TOKEN_WIDTH, width))
        self.blocks = nn.Sequential(
            ResidualBlock(width),
            AffinityBlock(width),
            ResidualBlock(width, 2),
            ResidualBlock(width),
            nn.BatchNorm2d(width),
            nn.ReLU(),
            nn.Conv2d(width, 5, 1),
        )
        self.register_buffer("centres", compute_cell_centres(), persistent=False)

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        x = self.blocks(self.embedding(tokens).permute(0, 3, 1, 2)).flatten(2).transpose(1, 2)
        distances = (x[..., :4] - 1.5).sigmoid()
        corners = (self.centres - distances[..., :2], self.centres + distances[..., 2:])
        return torch.cat(corners, -1), x[..., 4] - 2


class LeafSegmenter(nn.Module):
    """Outlines the leaf in a box, and its symptoms. The tokens say what lies where, and a small
    U-Net over the pixels says exactly where it ends."""

    def __init__(self, width: int = 72) -> None:
        super().__init__()
        self.embedding = nn.Sequential(nn.LayerNorm(TOKEN_WIDTH), nn.Linear(TOKEN_WIDTH, width))
        self.prompt = nn.Conv2d(1, width, 3, padding=1)
        self.context = nn.Sequential(
            ResidualBlock(width),
            AffinityBlock(width, 2),
            ResidualBlock(width),
            nn.Conv2d(width, 32, 1),
        )
        self.reference = nn.Linear(3, 32)
        self.down_2 = _create_convolution(3, 16, stride=2)
        self.down_4 = _create_convolution(16, 24, stride=2)
        self.down_8 = _create_convolution(24, 32, stride=2)
        self.up_8 = nn.Sequential(_create_convolution(32, 32), _create_convolution(32, 24))
        self.up_4 = nn.Sequential(_create_convolution(24, 24), nn.Conv2d(24, 16, 1))
        self.up_2 = nn.Sequential(_create_convolution(16, 16, kernel_size=1), nn.Conv2d(16, 8, 1))
        self.coarse = nn.Conv2d(32, 2, 1)

    def encode_context(self, tokens: Tensor, prompt: Tensor, rgb: Tensor) -> Tensor:
        """Return (N, 32, 16, 16) for the whole view, with the mean colour of the prompt's box."""
        x = self.embedding(tokens).permute(0, 3, 1, 2) + self.prompt(prompt[:, None])
        step = rgb.shape[1] // GRID_SIZE
        colours, weights = rgb[:, step // 2 :: step, step // 2 :: step] / 64 - 2, prompt[..., None]
        colour = (colours * weights).sum((1, 2)) / weights.sum((1, 2)).clamp_min(1e-3)
        return self.context(x) + self.reference(colour)[..., None, None]

    def decode_pixels(self, rgb: Tensor, context: Tensor) -> Tensor:
        """Return logits, (N, 2, H, W), for any window. context: (N, 32, H / 8, W / 8)."""
        half = self.down_2(rgb.permute(0, 3, 1, 2) / 64 - 2)
        quarter = self.down_4(half)
        x = self.up_8(self.down_8(quarter) + context)
        x = self.up_4(_upsample(x, 2) + quarter)
        x = functional.pixel_shuffle(self.up_2(_upsample(x, 2) + half), 2)
        return x + _upsample(self.coarse(context), 8)

    def forward(self, tokens: Tensor, prompt: Tensor, rgb: Tensor) -> Tensor:
        """Return the logits of leaf and of symptom: (N, 2, 384, 384).

        tokens: (N, 16, 16, 384). prompt: the box's coverage of each patch, (N, 16, 16).
        rgb: uint8, (N, 384, 384, 3).
        """
        return self.decode_pixels(rgb, _upsample(self.encode_context(tokens, prompt, rgb), 3))


def _create_convolution(
    inputs: int, outputs: int, kernel_size: int = 3, stride: int = 1, dilation: int = 1
) -> nn.Module:
    padding = dilation * (kernel_size // 2)
    convolution = nn.Conv2d(inputs, outputs, kernel_size, stride, padding, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _upsample(x: Tensor, factor: int) -> Tensor:
    return functional.interpolate(x, scale_factor=factor, mode="bilinear")
