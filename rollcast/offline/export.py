"""Exports a policy as one ONNX file, from raw observations to the environment's actions."""

import logging
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import onnxscript  # noqa: F401 (torch's exporter needs it, and says so less clearly)
import torch
from torch import Tensor, nn

from rollcast.shared.data.actions import ActionCodec
from rollcast.shared.data.artefact import Artefact
from rollcast.shared.data.spaces import name_of, plain_name_of, walk
from rollcast.shared.errors import UserError
from rollcast.shared.networks.policy import MEMORY, network_of
from rollcast.shared.outputs import refuse_to_overwrite, replacing
from rollcast.shared.records import Array

_OPSET = 18  # the oldest that torch writes without converting


class Agent(nn.Module):
    """The network's most likely action, followed by what `ActionCodec` and `ActionLayout` do."""

    centre: Tensor
    radius: Tensor
    low: Tensor
    high: Tensor
    is_whole: Tensor

    def __init__(self, artefact: Artefact) -> None:
        super().__init__()
        self.network = network_of(artefact)
        spec = artefact.architecture.spec
        self._space, self._layout, self._names = spec.action, spec.action_layout, list(spec.inputs)
        self._dtypes = {
            path: torch.from_numpy(np.zeros(0, leaf.dtype)).dtype
            for path, leaf in self._layout.leaves.items()
        }
        self._rounds = bool(spec.action.numbers and spec.action.is_whole.any())
        self.register_buffer("is_whole", torch.from_numpy(spec.action.is_whole))
        # Double precision only where it is called for, since small runtimes lack it.
        precision = torch.float64 if spec.action.dtype == "float64" else torch.float32
        dtype, codec = precision if spec.action.numbers else torch.int64, ActionCodec(spec.action)
        bounds = {"low": spec.action.low, "high": spec.action.high}
        for name, values in (bounds | {"centre": codec.centre, "radius": codec.radius}).items():
            self.register_buffer(name, torch.tensor(values, dtype=dtype))

    def forward(self, arrays: list[Tensor]) -> list[Tensor]:
        """With memory, the last input and the last output are its state."""
        observation = dict(zip(self._names, arrays, strict=False))
        pi, state = self.network(
            observation, dict(zip([MEMORY], arrays[len(self._names) :], strict=False))
        )
        actions = self.centre + self.radius * pi.mode()
        if self._rounds:
            actions = torch.where(self.is_whole, actions.round(), actions)
        if self._space.numbers:
            actions = torch.minimum(torch.maximum(actions, self.low), self.high)
        if state and self._rounds:  # it remembers the action as it was taken
            taken = (actions - self.centre) / torch.where(self.radius > 0, self.radius, 1)
            state = self.network.after(taken.float(), state)
        parts = [
            actions[:, self._layout.columns[path]].to(self._dtypes[path]).reshape(-1, *leaf.shape)
            for path, leaf in self._layout.leaves.items()
        ]
        return [*parts, *state.values()]


class Signature(NamedTuple):
    inputs: dict[str, Array]  # an example of each, whose first axis is the batch
    outputs: list[str]


def export(artefact: Artefact, path: Path, warning: str = "") -> Signature:
    """The file has the warning."""
    if path.exists() and not path.is_dir() and path.suffix.lower() != ".onnx":
        refuse_to_overwrite(path, "--onnx", "no .onnx file")
    spec = artefact.architecture.spec
    agent, batch = Agent(artefact).eval(), torch.export.Dim("batch")
    names = {name_of(keys): plain_name_of(keys) for keys, _ in walk(spec.observation)}
    examples = {names.get(n, n): np.zeros(2, leaf.field) for n, leaf in spec.inputs.items()}
    outputs = [plain_name_of(keys, "action") for keys in spec.action_layout.leaves]
    for initial in agent.network.initial_state(2).values():
        examples["state"] = initial.numpy()
        outputs.append("next_state")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with replacing(path, "--onnx") as draft, warnings.catch_warnings(action="ignore"):
        try:
            program = torch.onnx.export(
                agent,
                ([torch.from_numpy(example) for example in examples.values()],),
                input_names=list(examples),
                output_names=outputs,
                dynamic_shapes=([{0: batch} for _ in examples],),
                opset_version=_OPSET,
                dynamo=True,
                verbose=False,
            )
        except torch.onnx.OnnxExporterError as error:
            cause = str(error.__cause__ or error).strip().partition("\n")[0]
            encoder, head = artefact.architecture.encoder, artefact.architecture.head
            raise UserError(
                f"torch cannot export the encoder {encoder} with the head {head}: {cause}"
            ) from None
        assert program
        program.model.doc_string = warning or None
        draft.write_bytes(_for_old_runtimes(program.model_proto).SerializeToString())
    return Signature(examples, outputs)


def _for_old_runtimes(model: onnx.ModelProto) -> onnx.ModelProto:
    """A runtime refuses a version newer than its own, whether or not the graph needs it."""
    graphs = list(_graphs_in(model.graph))
    nodes = [node for each in (*graphs, *model.functions) for node in each.node]
    values = [value for g in graphs for value in (*g.input, *g.output, *g.value_info)]
    tensors = [tensor for graph in graphs for tensor in graph.initializer]
    # These notes need IR 10, and hold tracebacks with this machine's paths.
    for part in (*graphs, *nodes, *values, *tensors):
        part.ClearField("metadata_props")

    for opset in () if model.functions else model.opset_import:  # those have opsets of their own
        if not opset.domain:
            # Each operator means the same in every opset since the one that last changed it.
            used = {node.op_type for node in nodes if not node.domain}
            opset.version = max(
                onnx.defs.get_schema(op, opset.version).since_version for op in used
            )
    model.ir_version = onnx.helper.find_min_ir_version_for(model.opset_import, ignore_unknown=True)
    return model


def _graphs_in(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    """It, and the bodies of its branches and loops."""
    yield graph
    for attribute in (each for node in graph.node for each in node.attribute):
        if attribute.HasField("g"):
            yield from _graphs_in(attribute.g)
