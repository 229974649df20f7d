"""From a network's outputs to probabilities that hold. No torch."""
