"""The model that the shared options describe."""

from argparse import Namespace

from voicenet_edge.net import VoiceNet
from voicenet_edge.site import Site, read_site


def load(args: Namespace) -> VoiceNet:
    site = read_site(args.site) if args.site else Site()
    return VoiceNet(args.model, backend=args.backend, **vars(site))
