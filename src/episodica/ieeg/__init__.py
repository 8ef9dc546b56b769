"""Intracranial recordings in BIDS: montage, cortical networks, spectral power and connectivity."""
