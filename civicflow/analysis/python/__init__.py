"""Runs a function of the user's as an analysis."""
