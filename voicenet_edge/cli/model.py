"""The model that the shared options describe."""

from argparse import Namespace

from voicenet_edge.model.site import Site, read_site
from voicenet_edge.net import VoiceNet


def load(args: Namespace) -> VoiceNet:
    site = read_site(args.site) if args.site else Site()
    return VoiceNet(args.model, backend=args.backend, **vars(site))
