"""Paired-associate learning models."""
