"""One trial: its recipe, its network, its training and its measures."""
