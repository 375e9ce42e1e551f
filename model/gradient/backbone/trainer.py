"""Training a backbone batch by batch, so that it can stop after any and go on alike."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from spikewright.model.gradient.backbone import augment
from spikewright.model.gradient.backbone.architecture import Block
from spikewright.model.gradient.backbone.network import BackboneNetwork

BATCH = 128
_RATE = 5e-3
_DECAY = 0.05
_WARM_SHARE = 0.05
_QUANTISED_SHARE = 0.08  # of the batches: the last
_SHARPNESS = 16  # from a cosine to a logit
_MARGIN = 0.1  # by which the right class's cosine must lead
_FAINTEST_CHANNEL = 0.1  # of the largest spread. A fainter one is not amplified further.


def _spread(totals: Tensor) -> Tensor:
    some = totals[:: max(len(totals) // 2048, 1), -1].float()
    spread = some.std((0, 2, 3))
    return spread.clamp(min=_FAINTEST_CHANNEL * float(spread.max()) or 1)


class BackboneTrainer:
    """AdamW on a cosine classifier. Its last batches train the network as the core runs it.

    Args:
        blocks: The layers.
        totals: Samples × times × channels × rows × columns: each input's total by each time.
        times: Those times, as shares of a sample's steps. The last is 1.
        targets: Each sample's class, from 0.
        levels: The values that a stored weight can have, with 1 for a neuron's largest.
        batches: How many to train on.
        has_turns: Each turn and mirror image of a class of images is a class of its own.
        seed: Seeds the first weights, and each batch.

    Attributes:
        network: On a GPU, if there is one.
        done: The batches so far.
    """

    def __init__(
        self,
        blocks: list[Block],
        totals: Tensor,
        times: Tensor,
        targets: Tensor,
        levels: Tensor,
        *,
        batches: int,
        has_turns: bool,
        seed: int,
    ) -> None:
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.batches = batches
        self.done = 0
        self.classes = int(targets.max()) + 1
        self.totals = totals
        self.times = times.to(self.device)
        self._targets = targets
        self._turns = augment.TURNS if has_turns else 1
        self._seed = seed
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(seed)
            network = BackboneNetwork(blocks, self.classes * self._turns, levels, _spread(totals))
        self.network = network.to(self.device)
        parameters = list(network.parameters())
        groups = [
            {"params": [each for each in parameters if each.ndim > 1], "weight_decay": _DECAY},
            {"params": [each for each in parameters if each.ndim == 1], "weight_decay": 0},
        ]
        self._optimiser = torch.optim.AdamW(groups, fused=True)

    def _draw(self, *, is_quantised: bool) -> tuple[Tensor, Tensor]:
        """The present batch's totals and targets. Its number alone decides them."""
        seed = np.random.SeedSequence([self._seed, self.done]).generate_state(1)[0]
        generator = torch.Generator().manual_seed(int(seed))
        rows = torch.randint(len(self._targets), (BATCH,), generator=generator)
        turns = torch.randint(self._turns, (BATCH,), generator=generator)
        totals = self.totals[rows, 0 if is_quantised else -1 :].to(self.device).float()
        planes = totals.flatten(1, 2)
        if planes.shape[2] > 1:
            planes = augment.distort_images(planes, turns, generator)
        elif planes.shape[3] > 1:
            planes = augment.distort_signals(planes, generator)
        else:
            planes = augment.distort_vectors(planes, generator)
        targets = self._targets[rows] + turns * self.classes
        return planes.reshape(totals.shape), targets.to(self.device)

    def step(self) -> float:
        """Train on the next batch, and return its loss."""
        share = (self.done + 0.5) / self.batches
        is_quantised = share > 1 - _QUANTISED_SHARE
        for group in self._optimiser.param_groups:
            group["lr"] = _RATE * min(share / _WARM_SHARE, (1 + math.cos(math.pi * share)) / 2)
        totals, targets = self._draw(is_quantised=is_quantised)
        features = self.network.features(totals, self.times, is_quantised=is_quantised)
        cosines = self.network.cosines(features).scatter_add(
            1, targets[:, None], torch.full((BATCH, 1), -_MARGIN, device=self.device)
        )
        loss = functional.cross_entropy(_SHARPNESS * cosines, targets)
        self._optimiser.zero_grad()
        loss.backward()
        self._optimiser.step()
        self.done += 1
        return loss.item()

    def state(self) -> dict[str, Tensor]:
        """All that `load_state` needs to go on from here."""
        moments = {
            f"{number}/{name}": tensor
            for number, own in self._optimiser.state_dict()["state"].items()
            for name, tensor in own.items()
        }
        tensors = self.network.state_dict() | moments | {"done": torch.tensor(self.done)}
        return {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}

    def load_state(self, state: dict[str, Tensor]) -> None:
        """Continue from what `state` returned."""
        moments: dict[int, dict[str, Tensor]] = {}
        for key, tensor in state.items():
            number, _, name = key.partition("/")
            if name:
                moments.setdefault(int(number), {})[name] = tensor
        self.network.load_state_dict({name: state[name] for name in self.network.state_dict()})
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": moments})
        self.done = int(state["done"])
