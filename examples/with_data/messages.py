"""Spam or not, with a word kernel and with boosted keywords.

Usage: python messages.py PATH, where PATH is the file SMSSpamCollection (Almeida, Gómez Hidalgo and Yamakami, 2011),
with a line "label<TAB>text" for each message.
"""

import sys
from pathlib import Path

from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.model_selection import train_test_split

import psibound as pb

# Repeated messages are dropped, or the held-out set would share some with the sample.
lines = dict.fromkeys(Path(sys.argv[1]).read_text(encoding="utf-8").strip().split("\n"))
labels, texts = zip(*(line.split("\t", 1) for line in lines), strict=True)
# Hashing fixes the features in advance, as a certificate needs; a vocabulary would be learned from the sample.
counts = HashingVectorizer(n_features=2**16, alternate_sign=False, norm=None).transform(texts)
train_X, test_X, train_y, test_y = train_test_split(counts, labels, random_state=0)

for name, estimator in {
    "word kernel": pb.KernelERM("hinge", pb.WordKernel(), lam=1e-4, fit_intercept=True),
    "boosted keywords": pb.Boosting("logistic", n_steps=300, dictionary=pb.Keywords()),
}.items():
    estimator.fit(train_X, train_y)
    print(f"{name}: held-out error {1 - estimator.score(test_X, test_y):.3f}")
    print(estimator.certificate(train_X, train_y), end="\n\n")
