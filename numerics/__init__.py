"""Data in, numbers out."""
