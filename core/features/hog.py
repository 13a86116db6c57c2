"""Histograms of oriented gradients (Dalal and Triggs 2005), and the picture made of them.

The picture equals that of `skimage.feature.hog(..., transform_sqrt=True, visualize=True)`, which
is drawn from the cell histograms before block normalisation; so none is done here.
"""

import math

import torch
from skimage.draw import line
from torch import Tensor, nn
from torch.nn.functional import pad

from .roots import compute_root

CELL = 8
ORIENTATIONS = 9


class Hog(nn.Module):
    """(N, 1, H, W) grey pictures in 0-1 to their HOG pictures, in that shape."""

    strokes: Tensor

    def __init__(self, cell: int = CELL, orientations: int = ORIENTATIONS) -> None:
        super().__init__()
        self.cell, self.orientations = cell, orientations
        self.register_buffer("strokes", _draw_strokes(cell, orientations), persistent=False)

    def compute_histograms(self, grey: Tensor) -> Tensor:
        """Mean gradient strength by cell and orientation: (N, rows, columns, orientations)."""
        root = compute_root(grey[:, 0])
        down = pad(root[:, 2:] - root[:, :-2], (0, 0, 1, 1))
        right = pad(root[:, :, 2:] - root[:, :, :-2], (1, 1))
        down, right = self._group_by_cell(down), self._group_by_cell(right)
        strength = compute_root(down * down + right * right)
        # An unsigned angle needs no quadrant, and ONNX has no atan2. The offset puts angles that
        # lie exactly on a border, such as 45 degrees, in the upper bin.
        slope = down / torch.where(right == 0, 1e-20, right)
        turns = torch.atan(slope.detach()) * (self.orientations / math.pi) + 1e-6
        bins = turns.floor()
        bins = torch.where(bins < 0, bins + self.orientations, bins).long()
        empty = strength.new_zeros((*strength.shape[:3], self.orientations))
        return empty.scatter_add(3, bins, strength) / self.cell**2

    def forward(self, grey: Tensor) -> Tensor:
        histograms = self.compute_histograms(grey)
        _, rows, columns, _ = histograms.shape
        tiles = (histograms @ self.strokes).reshape(-1, rows, columns, self.cell, self.cell)
        height, width = rows * self.cell, columns * self.cell
        image = tiles.transpose(2, 3).reshape(-1, 1, height, width)
        return pad(image, (0, grey.shape[3] - width, 0, grey.shape[2] - height))

    def _group_by_cell(self, values: Tensor) -> Tensor:
        """(N, H, W) to (N, rows, columns, cell²), less any margin."""
        cell = self.cell
        rows, columns = values.shape[1] // cell, values.shape[2] // cell
        whole = values[:, : rows * cell, : columns * cell].reshape(-1, rows, cell, columns, cell)
        return whole.transpose(2, 3).reshape(-1, rows, columns, cell * cell)


def _draw_strokes(cell: int, orientations: int) -> Tensor:
    """One line through a cell for each orientation: (orientations, cell²)."""
    strokes = torch.zeros(orientations, cell, cell, device="cpu")
    centre, radius = cell // 2, cell // 2 - 1
    for index, stroke in enumerate(strokes):
        angle = math.pi * (index + 0.5) / orientations
        rise, run = radius * math.cos(angle), radius * math.sin(angle)
        ends = (centre - rise, centre + run, centre + rise, centre - run)
        stroke.numpy()[line(*map(int, ends))] = 1
    return strokes.flatten(1)
