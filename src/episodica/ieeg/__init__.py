"""Intracranial recordings."""
