"""Free recall."""
