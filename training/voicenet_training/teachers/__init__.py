"""Pretrained encoders, and what the student takes from them."""
