"""The float checkpoint behind the runtime's own interface: what int8 is held against."""

import copy

import torch
from torch import Tensor, nn

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.model.backends import State
from voicenet_training.model.network import Classifier, EdgeModel


class FloatBackend:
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


@torch.no_grad()
def folded(classifier: Classifier) -> nn.Sequential:
    """The same function, with everything linear before the EfficientNet as one small matrix."""
    exact = copy.deepcopy(classifier).double().eval()
    width = len(exact.dct) + exact.to_teacher.in_features
    probes = torch.cat([torch.zeros(1, width), torch.eye(width)]).double()
    responses = exact.to_map(exact.standardise(exact.fuse(probes)))
    linear = nn.Linear(width, responses.shape[1])
    linear.bias.copy_(responses[0])
    linear.weight.copy_((responses[1:] - responses[0]).T)
    return nn.Sequential(linear, classifier.body, classifier.heads).eval()
