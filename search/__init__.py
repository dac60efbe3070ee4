"""The search over nets, their ranking, and the verdict."""
