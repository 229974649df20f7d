"""The losses, and the optimisation that follows them."""
