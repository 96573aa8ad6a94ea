"""AGOE's objective (Eq. 2): cross-entropy, and a penalty on the gradient of the head."""

import torch
from torch import Tensor
from torch.nn import functional


def head_gradient_penalty(logits: Tensor, features: Tensor, targets: Tensor) -> Tensor:
    """‖∇_w ℓ‖² for each sample, where `logits` is a linear head with a bias on `features`.

    That gradient is the outer product of p - onehot and (φ, 1), so its norm needs no second
    backward pass. As for any loss here, a target is a class or a row of probabilities.
    """
    truth = targets if targets.ndim == 2 else functional.one_hot(targets, logits.shape[1])
    residual = logits.softmax(dim=1) - truth
    return residual.square().sum(dim=1) * (features.square().sum(dim=1) + 1)


def agoe_loss(logits: Tensor, features: Tensor, targets: Tensor, penalty: float = 0.1) -> Tensor:
    """Eq. 2 as a mean over the batch. On long `features` the penalty swamps the loss."""
    risk = functional.cross_entropy(logits, targets)
    return risk + penalty * head_gradient_penalty(logits, features, targets).mean()


def scale_free_loss(
    logits: Tensor, features: Tensor, targets: Tensor, penalty: float = 0.1
) -> Tensor:
    """Eq. 2 for features of any scale: the penalty takes them in units of their own mean length.

    That unit is no constant to the gradient, or shrinking all the features would pay.
    """
    mean_square = features.square().sum(dim=1).mean().clamp(min=torch.finfo(features.dtype).tiny)
    return agoe_loss(logits, features / mean_square.sqrt(), targets, penalty)
