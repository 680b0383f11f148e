"""Function classes, fixed points and risk bounds. Nothing here sees a sample."""
