"""A shallow CNN over the HOG image. Its first kernel reads exactly one cell."""

from torch import nn

from ..branch import GlobalPooling
from ..registry import BranchSpec


def build_stages(spec: BranchSpec, pretrained: bool) -> dict[str, nn.Module]:
    return {
        "conv1": _build_layer(1, 16, kernel=8, stride=8, padding=0),
        "conv2": _build_layer(16, 32, kernel=3, stride=2, padding=1),
        "conv3": _build_layer(32, spec.width, kernel=3, stride=2, padding=1),
        "pool": GlobalPooling(),
    }


def _build_layer(inputs: int, outputs: int, kernel: int, stride: int, padding: int) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())
