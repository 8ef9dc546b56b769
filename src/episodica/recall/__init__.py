"""Free recall: reading, scoring, curves and clustering, for people and simulated networks alike."""
