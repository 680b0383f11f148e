"""Distributions whose risks are known, exactly or by quadrature."""
