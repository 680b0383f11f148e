"""From a formula to its ψ-transform, and from a surrogate excess risk to a bound on the 0-1 excess."""

import psibound as pb

psi = pb.derive_psi(r"\log_2(1 + e^{-y f(x)})")
print(psi)
print(f"\nA surrogate excess of 0.01 means a 0-1 excess of at most {psi.inverse(0.01):.4f}.\n")

print(pb.calibration("(1 - s)*log(1 + exp(-z)) + s*log(1 + exp(z))", assume="0 <= s <= 1"))
print()
print(pb.derive_psi("min((1 - z)^2, 3)").steps())
