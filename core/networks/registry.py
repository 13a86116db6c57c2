"""The registry of architectures and branches, as plain data that needs no torch."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from ..errors import LeafLensError

HOG_FUSION = "hog-fusion"
ADAPTIVE_FUSION = "adaptive-fusion"


@dataclass(frozen=True, kw_only=True)
class BranchSpec:
    """Everything that the rest of LeafLens knows about a branch."""

    name: str
    architecture: str
    builder: str
    """The module in `branches/` whose `build_stages(spec, pretrained)` returns the stages."""
    input: Literal["rgb", "hog", "sobel"] = "rgb"
    backbone: str | None = None
    """The timm name of its pretrained weights; None if it starts from random weights."""
    uses_cdc: bool = False
    width: int
    """The number of channels that the head gets."""
    tuning_stage: str
    """The first stage that fine-tuning of the last stages trains."""
    cam_stages: tuple[str, ...]
    """The stages, or submodules of stages, whose output is a spatial map."""
    default_cam_stages: tuple[str, ...] = ()
    """The most faithful of `cam_stages`; empty for all of them."""
    has_tokens: bool = False
    """Whether the last stage is a normalisation of tokens, followed by their pooling."""
    input_size: int | None = None
    """Pixels; set if the branch works at one size only."""
    quantisation: Literal["static", "dynamic"] | None = None
    """int8 convolutions with measured ranges, int8 matrix products, or None for fp32."""
    forward_ms: float
    """One photo on two CPU cores with bf16, for scheduling and time estimates."""
    embedding_rank: int = 0
    """A model's branch of the highest rank supplies its embedding."""
    in_paper: bool = True
    credit: str | None = None

    @property
    def usual_cam_stages(self) -> tuple[str, ...]:
        return self.default_cam_stages or self.cam_stages


def _describe_resnet(name: str, **differences: Any) -> BranchSpec:
    return BranchSpec(
        name=name,
        architecture=ADAPTIVE_FUSION,
        builder="resnet",
        backbone="resnet18.tv_in1k",
        width=512,
        tuning_stage="layer4",
        cam_stages=("layer1", "layer2", "layer3", "layer4"),
        default_cam_stages=("layer3", "layer4"),
        quantisation="static",
        forward_ms=6,
        credit="ResNet-18: He et al. 2016; ImageNet weights from torchvision. BSD 3-Clause.",
        **differences,
    )


BRANCH_SPECS = {
    spec.name: spec
    for spec in (
        BranchSpec(
            name="hog",
            architecture=HOG_FUSION,
            builder="hog",
            input="hog",
            width=64,
            tuning_stage="conv1",
            cam_stages=("conv1", "conv2", "conv3"),
            forward_ms=2,
        ),
        BranchSpec(
            name="mobilenet",
            architecture=HOG_FUSION,
            builder="mobilenet",
            backbone="mobilenetv2_100.ra_in1k",
            width=1280,
            tuning_stage="block4",
            cam_stages=("block2", "block3", "block5", "top"),
            default_cam_stages=("block5", "top"),
            forward_ms=7,
            embedding_rank=2,
            credit="MobileNetV2: Sandler et al. 2018; ImageNet weights from timm. Apache 2.0.",
        ),
        _describe_resnet("colour", embedding_rank=2),
        _describe_resnet("edge", input="sobel"),
        _describe_resnet("texture", uses_cdc=True, embedding_rank=1),
        BranchSpec(
            name="context",
            architecture=ADAPTIVE_FUSION,
            builder="dinov2",
            backbone="vit_small_patch14_dinov2.lvd142m",
            width=384,
            tuning_stage="block11",
            cam_stages=("block6", "block8", "block10", "block11.norm1", "block11", "block12.norm1"),
            default_cam_stages=("block11.norm1", "block12.norm1"),
            has_tokens=True,
            input_size=224,
            quantisation="dynamic",
            forward_ms=30,
            embedding_rank=3,
            in_paper=False,
            credit="DINOv2-small: Oquab et al. 2023. Apache 2.0.",
        ),
    )
}


@dataclass(frozen=True)
class Architecture:
    name: str
    title: str
    input_size: int
    has_alpha: bool

    @property
    def branches(self) -> tuple[str, ...]:
        return tuple(name for name, spec in BRANCH_SPECS.items() if spec.architecture == self.name)

    @property
    def paper_branches(self) -> tuple[str, ...]:
        return tuple(name for name in self.branches if BRANCH_SPECS[name].in_paper)


ARCHITECTURES = {
    HOG_FUSION: Architecture(HOG_FUSION, "HOG fusion", 320, has_alpha=False),
    ADAPTIVE_FUSION: Architecture(ADAPTIVE_FUSION, "Adaptive fusion", 224, has_alpha=True),
}


def find_architecture(name: str) -> Architecture:
    if name not in ARCHITECTURES:
        raise LeafLensError(f"No architecture '{name}'. Choose {' or '.join(ARCHITECTURES)}.")
    return ARCHITECTURES[name]


def select_embedding_branch(specs: Iterable[BranchSpec]) -> BranchSpec:
    return max(specs, key=lambda spec: spec.embedding_rank)
