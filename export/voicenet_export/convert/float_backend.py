"""The float checkpoint behind the runtime's own interface: what int8 is held against."""

import copy

import torch
from torch import Tensor, nn

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.model.backends import State, WindowNetwork
from voicenet_training.model.network import SHORTCUT_GAIN, Classifier, EdgeModel


class FloatBackend:
    age_window: WindowNetwork | None = None

    def __init__(self, model: EdgeModel) -> None:
        self._model = model.eval()

    def initial_state(self) -> State:
        zeros = self._model.encoder.initial_state(1)
        return {f"state{index}": memory.numpy() for index, memory in enumerate(zeros)}

    @torch.inference_mode()
    def encode(self, steps: Floats, state: State) -> tuple[Floats, Floats, State]:
        memories = [torch.from_numpy(memory) for memory in state.values()]
        outputs = self._model.encoder(torch.from_numpy(steps)[None], memories)
        embedding, logits, *following = (output.numpy() for output in outputs)
        return embedding[0], logits[0], dict(zip(state, following, strict=True))

    @torch.inference_mode()
    def classify(self, statistics: Floats) -> Floats:
        logits: Tensor = self._model.classifier(torch.from_numpy(statistics)[None])
        return logits[0].numpy()


class Folded(nn.Module):
    """A classifier's function, with everything linear before the EfficientNet as one matrix."""

    @torch.no_grad()
    def __init__(self, classifier: Classifier) -> None:
        super().__init__()
        exact = copy.deepcopy(classifier).double().eval()
        width = len(exact.dct) + exact.to_teacher.in_features
        probes = torch.cat([torch.zeros(1, width), torch.eye(width)]).double()
        standard = exact.standardise(exact.fuse(probes))
        self.layers = nn.Sequential(
            _linear(exact.to_map(standard)), classifier.body, classifier.heads
        )
        self.shortcut = exact.shortcut and _linear(exact.shortcut(standard) * SHORTCUT_GAIN)
        self.eval()

    def forward(self, statistics: Tensor) -> Tensor:
        logits: Tensor = self.layers(statistics)
        return logits + self.shortcut(statistics) if self.shortcut else logits


def _linear(responses: Tensor) -> nn.Linear:
    """From the responses to nothing, and then to each unit vector."""
    linear = nn.Linear(len(responses) - 1, responses.shape[1])
    linear.bias.copy_(responses[0])
    linear.weight.copy_((responses[1:] - responses[0]).T)
    return linear
