"""Whole analyses, from input to result tables."""
