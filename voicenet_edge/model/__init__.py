"""A model as it is stored, set up for a site, and run."""
