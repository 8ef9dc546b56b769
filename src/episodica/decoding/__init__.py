"""Encoding models and decoding."""
