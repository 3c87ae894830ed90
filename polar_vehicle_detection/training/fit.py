"""The training loop that the networks share: schedule, weight averaging and checkpoints."""

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from tqdm import trange

WARM_UP_STEPS = 100
CHECKPOINT_STEPS = 250


def fit(
    network: nn.Module,
    batch_loss: Callable[[np.random.Generator], torch.Tensor],
    steps: int,
    learning_rate: float,
    checkpoint: Path,
    seed: int,
) -> nn.Module:
    """Train for `steps`, resuming from `checkpoint` if it exists, and return averaged weights."""
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(0.98), use_buffers=True)
    parts = {"network": network, "optimiser": optimiser, "average": average}
    done = 0
    if checkpoint.exists():
        saved = torch.load(checkpoint, weights_only=True)
        done = saved["step"]
        for name, part in parts.items():
            part.load_state_dict(saved[name])

    network.train()
    progress = trange(done + 1, steps + 1, initial=done, total=steps, unit="step", mininterval=5)
    mean_loss = None
    for step in progress:
        # Flat, then a decay over the last 40%: a run can be lengthened until the decay begins.
        share = min(step / WARM_UP_STEPS, 1, 0.01 + (steps - step) / (0.4 * steps))
        optimiser.param_groups[0]["lr"] = learning_rate * share
        loss = batch_loss(np.random.default_rng([seed, step]))
        optimiser.zero_grad()
        loss.backward()
        if math.isfinite(nn.utils.clip_grad_norm_(network.parameters(), 10)):
            optimiser.step()
        if step % 5 == 0 or step == steps:
            average.update_parameters(network)
        mean_loss = loss.item() if mean_loss is None else 0.98 * mean_loss + 0.02 * loss.item()
        progress.set_postfix(loss=f"{mean_loss:.3f}", refresh=False)
        if step % CHECKPOINT_STEPS == 0 or step == steps:
            partial = checkpoint.with_suffix(".partial")
            torch.save({"step": step} | {n: p.state_dict() for n, p in parts.items()}, partial)
            partial.replace(checkpoint)
    return average.module.eval()
