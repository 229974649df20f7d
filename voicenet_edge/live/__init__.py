"""Events from audio as it arrives: streams, and the microphone."""
