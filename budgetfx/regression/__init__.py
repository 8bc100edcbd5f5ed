"""Kernel ridge regression on bags and distributions."""
