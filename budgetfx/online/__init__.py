"""Kernel just-in-time learning of messages."""
