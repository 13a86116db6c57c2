"""Batches for the trainer: views of photos, run through the frozen stages, and cached if asked."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor

from ..data.augmentation import PLAIN_VIEW, AugmentedDataset, View
from ..data.augmentation_config import Augmentation
from ..data.dataset import Dataset
from ..data.samples import Sample
from ..networks.branch import Branch
from .devices import get_loader_options, get_memory_format
from .settings import Plan

Cuts = dict[str, tuple[Branch, int]]
"""By name, a branch and the index of its first unfrozen stage."""


class FeatureCache:
    """One branch's activations at one cut, as fp16 in an unnamed file. Memory stays bounded, and
    a killed job leaves nothing behind."""

    def __init__(self, directory: Path) -> None:
        self.file = tempfile.TemporaryFile(dir=directory)  # noqa: SIM115 (the loader closes it)
        self.rows: dict[View, int] = {}
        self.shape: tuple[int, ...] = ()

    def write(self, views: Sequence[View], activations: Tensor) -> None:
        rows = activations.movedim(1, -1).half().contiguous().cpu().numpy()
        self.shape = rows.shape[1:]
        self.file.seek(len(self.rows) * rows[0].nbytes)
        self.file.write(rows.data)
        self.rows.update({view: len(self.rows) + row for row, view in enumerate(views)})

    def read(self, views: Sequence[View]) -> Tensor:
        rows = np.empty((len(views), *self.shape), np.float16)
        for row, view in zip(rows, views, strict=True):
            self.file.seek(self.rows[view] * row.nbytes)
            self.file.readinto(row.data)
        return torch.from_numpy(rows).movedim(-1, 1)


class FeatureLoader:
    """Yields, for each planned batch, every branch's activations at its cut."""

    def __init__(
        self, dataset: AugmentedDataset, accelerator: Accelerator, directory: Path, int8: bool
    ) -> None:
        """int8: on a CPU, fill the caches in int8 where a branch allows it."""
        self._int8 = int8 and accelerator.device.type == "cpu"
        self._int8_stages: dict[tuple[str, int], Callable[[Tensor], Tensor]] = {}
        self._indices = {id(sample): index for index, sample in enumerate(dataset.samples)}
        self.dataset, self.accelerator, self.directory = dataset, accelerator, directory
        self._caches: dict[tuple[str, int], FeatureCache] = {}
        self._plan: list[list[View]] = []
        self._resident: dict[View, Tensor] = {}
        self._fits_on_device = accelerator.device.type == "cuda" and (
            len(dataset.samples) * 3 * dataset.size**2 < torch.cuda.mem_get_info()[0] / 8
        )
        options = get_loader_options(accelerator.device)
        self._loader = torch.utils.data.DataLoader(
            dataset,
            batch_size=None,
            sampler=self._plan,
            persistent_workers=bool(options),
            generator=torch.Generator(),
            **options,
        )

    def get_indices(self, samples: Iterable[Sample]) -> np.ndarray:
        """Return the index, (N,), by which a view names each of the loader's samples."""
        return np.array([self._indices[id(sample)] for sample in samples])

    def close(self) -> None:
        for feature_cache in self._caches.values():
            with suppress(OSError):  # On a full disk, closing fails as writing did.
                feature_cache.file.close()

    def invalidate(self, branch: str, first_stage: int) -> None:
        """Drop what is cached of a branch beyond a stage that is about to change."""
        for name, cut in list(self._caches):
            if name == branch and cut > first_stage:
                self._caches.pop((name, cut)).file.close()
                self._int8_stages.pop((name, cut), None)

    def load_batches(
        self, plan: Sequence[Sequence[View]], cuts: Cuts, use_cache: bool
    ) -> Iterator[list[Tensor]]:
        """With `use_cache`, a view runs through the frozen stages only the first time."""
        if not use_cache:
            for rgb in self._load_images(plan):
                yield [self._run_frozen(rgb, branch, cut) for branch, cut in cuts.values()]
            return
        for name, (_, cut) in cuts.items():
            if (name, cut) not in self._caches:
                self._caches[name, cut] = FeatureCache(self.directory)
        caches = [self._caches[name, cut] for name, (_, cut) in cuts.items()]
        available = set.intersection(*(set(feature_cache.rows) for feature_cache in caches))
        missing = []
        for batch in plan:
            missing.append([view for view in dict.fromkeys(batch) if view not in available])
            available.update(batch)
        images = self._load_images([views for views in missing if views])
        for batch, views in zip(plan, missing, strict=True):
            if views:
                rgb = next(images)
                for target, (branch, cut) in zip(caches, cuts.values(), strict=True):
                    if rows := [row for row, view in enumerate(views) if view not in target.rows]:
                        activations = self._run_for_cache(rgb[rows], branch, cut)
                        target.write([views[row] for row in rows], activations)
            yield [source.read(batch).to(self.accelerator.device).float() for source in caches]

    def _load_images(self, plan: Sequence[Sequence[View]]) -> Iterator[Tensor]:
        numbers = {number for batch in plan for _, number in batch}
        is_fixed = numbers == {PLAIN_VIEW} or self.dataset.config == Augmentation()
        load = self._load_resident if is_fixed and self._fits_on_device else self._decode_images
        memory_format = get_memory_format(self.accelerator.device)
        for rgb in load(plan):
            yield rgb.permute(0, 3, 1, 2).contiguous(memory_format=memory_format)

    def _decode_images(self, plan: Sequence[Sequence[View]]) -> Iterator[Tensor]:
        self._plan[:] = map(list, plan)
        device = self.accelerator.device
        return (rgb.to(device, non_blocking=device.type == "cuda") for rgb in self._loader)

    def _load_resident(self, plan: Sequence[Sequence[View]]) -> Iterator[Tensor]:
        """Yield views without augmentation, which stay on the GPU once they are decoded."""
        plan = [[(index, min(number, 0)) for index, number in batch] for batch in plan]
        missing = [[view for view in batch if view not in self._resident] for batch in plan]
        images = self._decode_images([views for views in missing if views])
        for batch, views in zip(plan, missing, strict=True):
            self._resident.update(zip(views, next(images) if views else (), strict=True))
            yield torch.stack([self._resident[view] for view in batch])

    def _run_for_cache(self, rgb: Tensor, branch: Branch, cut: int) -> Tensor:
        if not (self._int8 and branch.spec.quantisation):
            return self._run_frozen(rgb, branch, cut)
        if (key := (branch.spec.name, cut)) not in self._int8_stages:
            from .int8_stages import compile_int8_stages  # Slow to import, and seldom needed.

            self._int8_stages[key] = compile_int8_stages(branch, cut, rgb)
        return self._int8_stages[key](rgb)

    @torch.no_grad()
    def _run_frozen(self, rgb: Tensor, branch: Branch, cut: int) -> Tensor:
        with self.accelerator.autocast():
            return branch(rgb, 0, cut)


def open_loader(
    dataset: Dataset, plan: Plan, accelerator: Accelerator, directory: Path
) -> closing[FeatureLoader]:
    """Return a loader for every photo of `dataset`, or of any part of it."""
    samples = dataset.train + dataset.validation + dataset.test + dataset.outliers
    views = AugmentedDataset(samples, plan.input_size, plan.recipe.augmentation, plan.settings.seed)
    return closing(FeatureLoader(views, accelerator, directory, plan.recipe.int8_cache))
