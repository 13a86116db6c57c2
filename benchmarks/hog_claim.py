"""Whether HOG adds to MobileNetV2 on iBean, with none of LeafLens's networks or training.

scikit-image's HOG and timm's frozen MobileNetV2 each get a scikit-learn classifier, and their
log-probabilities are summed at several weights. It is cross-validated on the training split.
"""

import numpy as np
import skimage
import timm
import torch
from PIL import Image
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from core.networks.registry import BRANCH_SPECS

from .measuring import print_heading, print_row, sample_photos


def describe_hog(image: Image.Image) -> np.ndarray:
    """Return five quantiles, over positions, of the normalised blocks: where a lesion lies is no
    evidence."""
    grey = skimage.color.rgb2gray(np.asarray(image))
    blocks = skimage.feature.hog(grey, transform_sqrt=True, feature_vector=False)
    return np.quantile(blocks, [0.05, 0.25, 0.5, 0.75, 0.95], axis=(0, 1)).ravel()


@torch.no_grad()
def main() -> None:
    paths = sample_photos("beans/train", 10_000)
    targets = np.unique([path.parent.name for path in paths], return_inverse=True)[1]
    images = [Image.open(path).convert("RGB").resize((224, 224)) for path in paths]
    network = timm.create_model(BRANCH_SPECS["mobilenet"].backbone, True, num_classes=0).eval()
    transform = timm.data.create_transform(224, crop_pct=1)
    features = {
        "mobilenet": torch.cat([network(transform(image)[None]) for image in images]).numpy(),
        "hog": np.stack([describe_hog(image) for image in images]),
    }
    classifier = make_pipeline(
        StandardScaler(), PCA(128, random_state=0), LogisticRegression(C=0.05, max_iter=1000)
    )
    mobilenet, hog = (
        cross_val_predict(classifier, x, targets, cv=StratifiedKFold(5), method="predict_log_proba")
        for x in features.values()
    )
    baseline = mobilenet.argmax(1) == targets
    print_heading(f"HOG's weight, {len(paths)} photos", "Accuracy", "Errors mended", "Errors added")
    for weight in (0, 0.1, 0.25, 0.5, 1):
        is_right = ((1 - weight) * mobilenet + weight * hog).argmax(1) == targets
        mended, added = (is_right & ~baseline).sum(), (~is_right & baseline).sum()
        print_row(weight, f"{is_right.mean():.1%}", mended, added)


if __name__ == "__main__":
    main()
