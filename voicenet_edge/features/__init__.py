"""From samples to the log-mel steps that the networks take."""
