"""The terms of DLPO, each for one example."""

import torch

from handraise.policy.rewards import ENTROPY_WEIGHT, KL_WEIGHT


def inner_loss(logits: torch.Tensor, reference_logits: torch.Tensor, rewards: torch.Tensor) -> torch.Tensor:
    """Cost-aware GRPO over a group's actions. As all are enumerated, −Σ π A has its exact gradient."""
    log_policy = logits.log_softmax(-1)
    policy = log_policy.exp()
    advantages = rewards - rewards.mean()  # unscaled, so that a small cost stays small
    kl = policy @ (log_policy - reference_logits.log_softmax(-1))
    entropy = -policy @ log_policy
    return -policy @ advantages + KL_WEIGHT * kl - ENTROPY_WEIGHT * entropy


def barrier(logits: torch.Tensor) -> torch.Tensor:
    """Keeps every action in play. Its gradient, unlike L_inner's, does not vanish where π has saturated."""
    return -logits.log_softmax(-1).mean()


def sft_loss(logits: torch.Tensor, reply: torch.Tensor) -> torch.Tensor:
    """−Σ log π over a reply's tokens, from the logits that come before each of them."""
    return torch.nn.functional.cross_entropy(logits, reply, reduction="sum")
