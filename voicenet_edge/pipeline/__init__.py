"""From features to a result: the encoder, pooling, what counts as speech, and the decision."""
