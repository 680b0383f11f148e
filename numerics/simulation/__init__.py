"""Repeated fits to samples of a known distribution, with every bound beside the truth."""
