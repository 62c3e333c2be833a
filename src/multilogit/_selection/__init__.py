"""Choosing `C` and a temperature by cross-validation."""
