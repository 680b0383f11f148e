"""From a loss formula to its ψ-transform and its calibration, with certified numbers."""
