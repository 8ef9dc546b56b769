"""Circuits as data, the stages that tasks are written in, and the one runner. Built-in circuits use these as any do."""
