"""From a formula to its ψ-transform, a risk bound, and the simulated truth beside that bound."""

import psibound as pb

loss = pb.Loss(r"\log_2(1 + e^{-y f(x)})")
psi = pb.derive_psi(loss)
print(psi)
print(f"\nA surrogate excess of 0.01 means a 0-1 excess of at most {psi.inverse(0.01):.4f}.\n")

law, kernel = pb.FiniteDistribution.circle(), pb.GaussianKernel(sigma=0.5)
print(pb.excess_risk_bound(loss, pb.KernelBall(kernel, radius=1), n=10_000, spectrum=law.spectrum(kernel)), end="\n\n")
print(pb.simulate(pb.KernelERM(loss, kernel, radius=1), law, sizes=[10**3, 10**4, 10**5], trials=100, rng=0))
