"""Exact real algebra: every sign, root and limit is proved here, or is undecided."""
