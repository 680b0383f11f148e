"""Minimisers of an empirical risk. They know a loss only by what is derived from its formula."""
