import numpy as np
import pytest
import torch

from budgetfx.learners.parts.bag_surrogate import sampling_noise


def test_noise_has_the_full_covariance_of_the_items_held():
    generator = torch.Generator().manual_seed(0)
    statistic = torch.randn(7, 2, generator=generator) @ torch.tensor([[3.0, 3, 1], [0, 0, 2]])
    held = torch.tensor([1.0, 1, 1, 1, 1, 0, 0])
    mean, noise = sampling_noise(statistic, held, torch.randn(200_000, 7, generator=generator))
    assert mean[0].numpy() == pytest.approx(statistic[:5].mean(dim=0).numpy(), abs=1e-5)
    assert np.cov(noise.numpy().T) == pytest.approx(np.cov(statistic[:5].numpy().T), abs=0.15)
    assert torch.allclose(noise[:, 0], noise[:, 1])  # a copied feature gets no fresh noise
