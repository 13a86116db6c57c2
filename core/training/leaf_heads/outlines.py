"""Model-labelled leaf outlines, from SAM 2.1 (Ravi et al. 2024) prompted with a box."""

from typing import Any

import numpy as np
import torch
from PIL import Image
from scipy import ndimage

from ...errors import LeafLensError
from ...io.boxes import compute_iou, find_bounding_box
from ...networks.branch import to_batch
from ...networks.inputs import RgbInput

SAM_MODEL = "facebook/sam2.1-hiera-tiny"
SAM_INPUT_SIZE = 384
"""A seventh of the cost of SAM's own 1,024 pixels, and enough for one leaf."""
MIN_PREDICTED_IOU = 0.8
MIN_BOX_IOU = 0.7


def load_sam() -> Any:
    try:
        from transformers import Sam2Config, Sam2Model
    except ImportError as error:
        raise LeafLensError("Outlining leaves needs `pip install leaflens[rebuild]`.") from error
    config: Any = Sam2Config.from_pretrained(SAM_MODEL)
    config.prompt_encoder_config.image_size = SAM_INPUT_SIZE
    config.vision_config.backbone_feature_sizes = [[SAM_INPUT_SIZE // n] * 2 for n in (4, 8, 16)]
    return Sam2Model.from_pretrained(SAM_MODEL, config=config).eval()


@torch.inference_mode()
def outline_leaf(sam: Any, image: Image.Image, box: np.ndarray) -> np.ndarray:
    """Return the mask of the leaf in `box`: bool, (384, 384). It is empty if SAM is unsure of
    it, or if it does not fit the box. Holes are filled: SAM leaves lesions out."""
    size = (SAM_INPUT_SIZE, SAM_INPUT_SIZE)
    pixels = RgbInput()(to_batch(np.asarray(image.resize(size, Image.Resampling.BICUBIC))))
    prompt = torch.tensor(box * SAM_INPUT_SIZE).float()[None, None]
    output = sam(pixels, input_boxes=prompt, multimask_output=False)
    logits = torch.nn.functional.interpolate(output.pred_masks[0], size, mode="bilinear")
    components, _ = ndimage.label(ndimage.gaussian_filter(logits[0, 0].numpy(), 1.5) > 0)
    areas = np.bincount(components.ravel(), minlength=2)[1:]
    mask = ndimage.binary_fill_holes(components == areas.argmax() + 1)
    is_usable = (
        output.iou_scores.item() >= MIN_PREDICTED_IOU
        and mask.any()
        and compute_iou(find_bounding_box(mask), box) >= MIN_BOX_IOU
    )
    return mask & is_usable
