"""Deleting what is stored: one record on request, and what old runs no longer need."""
