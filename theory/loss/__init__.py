"""A loss: its normal form, its properties and its values."""
