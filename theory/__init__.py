"""Formula in, theorem out."""
