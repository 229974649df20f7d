"""How the library does on this device: whether it works, how fast, and in how much memory."""
