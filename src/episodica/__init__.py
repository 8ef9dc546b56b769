"""Simulate, fit and decode episodic memory."""
