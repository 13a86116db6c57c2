"""Replaying a training step as one CUDA graph. At the papers' batch sizes, launching a step's
kernels from Python takes several times as long as running them."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

WARMUP_STEP_COUNT = 3
"""Steps that run eagerly first, so that cuDNN has chosen its kernels before the capture."""


class GraphedBackward:
    """Computes a learner's loss and gradients for batches of one shape.

    Each call overwrites the gradients, so the optimiser must not clear them.
    """

    def __init__(self, learner: nn.Module) -> None:
        self.learner, self.stream, self.call_count = learner, torch.cuda.Stream(), 0
        self.graph = torch.cuda.CUDAGraph()

    def __call__(self, inputs: Sequence[Tensor], targets: Tensor) -> Tensor:
        self.call_count += 1
        if self.call_count <= WARMUP_STEP_COUNT:
            self.stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self.stream):
                loss = self._run_backward(inputs, targets)
            torch.cuda.synchronize()
            return loss
        if self.call_count == WARMUP_STEP_COUNT + 1:
            self.arguments = [tensor.clone() for tensor in (*inputs, targets)]
            # The data loader's thread pins memory meanwhile, which the default mode forbids.
            with torch.cuda.graph(self.graph, None, self.stream, "thread_local"):
                self.loss = self._run_backward(self.arguments[:-1], self.arguments[-1])
        for argument, tensor in zip(self.arguments, (*inputs, targets), strict=True):
            argument.copy_(tensor)
        self.graph.replay()
        return self.loss.clone()

    def _run_backward(self, inputs: Sequence[Tensor], targets: Tensor) -> Tensor:
        self.learner.zero_grad()
        loss = self.learner(inputs, targets)
        loss.backward()
        return loss.detach()


def run_concurrently(
    modules: Sequence[Callable[[Tensor], Tensor]], inputs: Sequence[Tensor]
) -> list[Tensor]:
    """Return each module's output. In a CUDA graph each gets its own stream, since one branch's
    kernels leave most of a large GPU idle."""
    pairs = list(zip(modules, inputs, strict=True))
    if not (inputs[0].is_cuda and torch.cuda.is_current_stream_capturing()):
        return [module(x) for module, x in pairs]
    main_stream, outputs = torch.cuda.current_stream(), []
    streams = [torch.cuda.Stream() for _ in pairs]
    for stream, (module, x) in zip(streams, pairs, strict=True):
        stream.wait_stream(main_stream)
        with torch.cuda.stream(stream):
            outputs.append(module(x))
    for stream, output in zip(streams, outputs, strict=True):
        main_stream.wait_stream(stream)
        output.record_stream(main_stream)
    return outputs
