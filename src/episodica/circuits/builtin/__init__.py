"""The circuits that come with Episodica. TEACH is one level up, where the manual shows it."""
