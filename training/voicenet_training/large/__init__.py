"""The large model's second network, which gives a window of speech an age, and what it learns."""
