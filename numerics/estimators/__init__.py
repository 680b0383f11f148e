"""scikit-learn estimators for any loss."""
