"""The ψ-transform and calibration."""
