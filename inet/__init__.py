"""Typed nets, their readings, and the fit of one net to data."""
