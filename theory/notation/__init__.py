"""From what a researcher types to SymPy expressions, and back to print. Nothing here knows what a loss is."""

from .assumptions import read_assumptions
from .formula import read, read_number
from .names import canonical_name
from .printing import text
from .statement import Assumptions, Formula
from .typesetting import latex

__all__ = ["Assumptions", "Formula", "canonical_name", "latex", "read", "read_assumptions", "read_number", "text"]
