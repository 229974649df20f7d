"""From manifests to batches: splits, augmented views and targets."""
