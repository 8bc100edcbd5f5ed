"""Learners, the stacked trainer and scoring."""
