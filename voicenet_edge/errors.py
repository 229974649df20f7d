"""Every error that the library raises on purpose."""


class VoiceNetError(Exception):
    """The base of them all. The message names the cause and, where there is one, the fix."""


class AudioError(VoiceNetError):
    """A file, an array or a chunk cannot be used as audio."""


class TooLongError(AudioError):
    """The audio is longer than a limit."""


class BundleError(VoiceNetError):
    """A model is missing, damaged or from a newer release."""


class MicrophoneError(VoiceNetError):
    """No microphone can be opened."""


class DataError(VoiceNetError):
    """A manifest, the data that it lists, or a file of counts cannot be used."""


class DataWarning(UserWarning):
    """Part of a manifest was not used."""


class UsageError(VoiceNetError, ValueError):
    """An argument or a setting is wrong."""


class ExportError(VoiceNetError):
    """A bundle was not written, because it would not be faithful to its checkpoint."""
