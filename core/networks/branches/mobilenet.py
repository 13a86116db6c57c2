"""MobileNetV2. `top` is Keras's last four layers, and with `project` its last six."""

from torch import nn

from ..branch import GlobalPooling, create_backbone
from ..registry import BranchSpec


def build_stages(spec: BranchSpec, pretrained: bool) -> dict[str, nn.Module]:
    network = create_backbone(spec, pretrained)
    last = network.blocks[6][0]
    return {
        "stem": nn.Sequential(network.conv_stem, network.bn1, network.blocks[0]),
        **{f"block{index + 1}": network.blocks[index] for index in range(1, 6)},
        "expand": nn.Sequential(last.conv_pw, last.bn1, last.conv_dw, last.bn2),
        "project": last.conv_pwl,
        "top": nn.Sequential(last.bn3, network.conv_head, network.bn2),
        "pool": GlobalPooling(),
    }
