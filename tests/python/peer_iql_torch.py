"""Prints IQL's updates a second in eager PyTorch, with the log on the device: `peer_iql_torch.py UPDATES 64,64 256,256`"""

import copy
import itertools
import sys
import time

import torch
from torch import nn

UPDATES = int(sys.argv[1])
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
ROWS, BATCH, WARMUP = 400, 256, 10


def network(*widths: int) -> nn.Module:
    layers = [nn.Linear(*pair) for pair in itertools.pairwise(widths)]
    return nn.Sequential(*[part for layer in layers for part in (layer, nn.ReLU())][:-1]).to(DEVICE)


def main(hidden: list[int]) -> None:
    actor, value = network(3, *hidden, 2), network(3, *hidden, 1)
    critics = nn.ModuleList([network(4, *hidden, 1) for _ in range(2)])
    targets, log = copy.deepcopy(critics), torch.randn(ROWS, 8, device=DEVICE)
    optimiser = torch.optim.Adam(nn.ModuleList([actor, value, critics]).parameters(), 1e-3, fused=True)

    def run(updates: int) -> None:
        for _ in range(updates):
            batch = log[torch.randint(ROWS, (BATCH,), device=DEVICE)]
            obs, action, reward, later = batch.split([3, 1, 1, 3], 1)
            with torch.no_grad():
                best = torch.minimum(*(own(batch[:, :4]) for own in targets))
                returns = reward + 0.99 * value(later)
            advantage, (mean, log_std) = best - value(obs), actor(obs).chunk(2, 1)
            weights = (1.5 * advantage.detach()).exp().clamp(max=100)
            loss = (torch.where(advantage < 0, 0.3, 0.7) * advantage.square()).mean()
            loss += sum((own(batch[:, :4]) - returns).square().mean() for own in critics)
            loss += (weights * (((action - mean) / log_std.exp()).square() / 2 + log_std)).mean()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            with torch.no_grad():
                torch._foreach_lerp_(list(targets.parameters()), list(critics.parameters()), 0.01)
        loss.item()

    run(WARMUP)
    started = time.perf_counter()
    run(UPDATES)
    print(f"{UPDATES / (time.perf_counter() - started):,.0f} on {DEVICE}")


if __name__ == "__main__":
    for shape in sys.argv[2:]:
        main([int(width) for width in shape.split(",")])
