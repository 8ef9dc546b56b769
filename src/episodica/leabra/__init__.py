"""The Leabra engine."""
