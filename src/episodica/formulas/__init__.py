"""Learning rules as text: traced from a Python function, and translated to instructions without being executed."""
