"""A kernel machine and a booster on data that scikit-learn ships: held-out error beside the certificate."""

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

import psibound as pb

X, y = load_breast_cancer(return_X_y=True)
X = np.log(X + 0.01)  # a fixed transformation: a scaler fitted to the sample would void the certificate
train_X, test_X, train_y, test_y = train_test_split(X, y, random_state=0)

for estimator in (
    pb.KernelERM("logistic", pb.GaussianKernel(sigma=3), radius=4),
    pb.Boosting("logistic", combination="convex", radius=3),
):
    estimator.fit(train_X, train_y)
    print(f"{type(estimator).__name__}: held-out error {1 - estimator.score(test_X, test_y):.3f}")
    print(estimator.certificate(train_X, train_y), end="\n\n")
