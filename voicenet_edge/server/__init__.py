"""`voicenet serve`: a kiosk over HTTP."""
