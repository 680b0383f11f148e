"""Kernels, and the one factorisation of a Gram matrix."""
