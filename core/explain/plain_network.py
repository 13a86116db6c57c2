"""A model as a plain `torch.nn.Module`, for Captum, Quantus, grad-cam and the like."""

from torch import Tensor, nn

from ..features.cdc import fold_cdc
from ..models import weights
from ..models.config import Model
from ..models.store import ModelChoice, find_model
from ..networks.branch import to_grid


class PlainNetwork(nn.Module):
    """Maps RGB in 0-1, float32, (N, 3, input_size, input_size), to logits, (N, classes).

    Their softmax is the model's calibrated probabilities, in the order of `labels`.
    """

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.network, self.temperature = (
            weights.load_network(model),
            model.config.calibration.temperature,
        )
        self.labels, self.input_size = model.labels, model.config.input_size
        fold_cdc(self.network)
        for module in self.network.modules():
            if hasattr(module, "inplace"):  # Backward hooks fail on what is changed in place.
                vars(module)["inplace"] = False

    def forward(self, images: Tensor) -> Tensor:
        return self.network(255 * images) / self.temperature

    def get_layer(self, branch: str, stage: str) -> nn.Module:
        return self.network.branches[branch].stages.get_submodule(stage)

    @staticmethod
    def reshape_transform(activation: Tensor) -> Tensor:
        """Return a stage's output as (N, C, h, w), as grad-cam needs a transformer's."""
        return to_grid(activation)


def load_network(model: ModelChoice) -> PlainNetwork:
    """Return a new fp32 copy of a model, by name or directory: on the CPU, in evaluation mode,
    with gradients enabled."""
    return PlainNetwork(find_model(model)).eval().requires_grad_()
