"""Figures, in Matplotlib's conventions."""
