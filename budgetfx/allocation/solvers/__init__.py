"""Searches over plans, which allocators call."""
