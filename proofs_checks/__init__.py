"""Claim in, proof or counterexample out."""
