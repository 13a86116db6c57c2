"""The values of a mask, beside 0 for background."""

LEAF, SYMPTOM = 1, 2
UNSURE_LEAF = 3
"""Only in training: tissue that teaches the outline, and nothing about symptoms."""
