"""Labelled recordings: manifests, their speakers, and simulated rooms and lines."""
