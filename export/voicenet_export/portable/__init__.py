"""One file that goes from a waveform to calibrated answers, for devices without Python."""
