"""A frozen program has no Python to start, so it starts itself, and becomes the capture process."""

import os

if "VOICENET_CAPTURE" in os.environ:  # `capture.REQUEST_VARIABLE`, without importing it each time
    from voicenet_edge.live.capture import main

    main()
