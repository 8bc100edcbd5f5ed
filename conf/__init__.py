"""Hydra configs, shipped as budgetfx.conf."""
