"""Tables for papers: what goes in the cells, and how they are set."""
