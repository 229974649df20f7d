"""The models and experiments of the VoiceNet-RAI paper, as it describes them."""
