"""Reading a NIR file as a chain of nodes."""

import importlib
import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spikewright.model.errors import InputError, require_extra

BYTES_LIMIT = 1 << 30
NOTES = "spikewright"  # our metadata: what NIR cannot say
NEURONS = ("IF", "LIF", "CubaLIF", "LI", "CubaLI", "I")
WEIGHTS = ("Affine", "Linear", "Conv1d", "Conv2d")
POOLS = ("SumPool2d", "AvgPool2d")
_SUPPORTED = (*WEIGHTS, *POOLS, "Flatten", "Scale", *NEURONS)
_PORTS = ("Input", "Output")
_FEEDBACK = ("Affine", "Linear", "Scale")


@dataclass(frozen=True)
class Link:
    """One node of a chain.

    Attributes:
        name: Its name in the file.
        node: The NIR node.
        feedback: For recurrent neurons, the node through which their spikes return.
    """

    name: str
    node: Any
    feedback: Any = None

    @property
    def kind(self) -> str:
        """The name of the node's class, such as `Affine`."""
        return type(self.node).__name__


def require_nir() -> Any:
    """The optional package `nir`. If it is missing, an `InputError` says how to install it."""
    require_extra("A NIR file", "nir", "nir")
    return importlib.import_module("nir")


def read_graph(path: Path) -> Any:
    """The `nir.NIRGraph` in a file, whatever its nodes are."""
    nir = require_nir()
    if not path.is_file():
        raise InputError(
            f"'{path}' is not a file. Give a NIR file; `spikewright import` writes its design."
        )
    if path.stat().st_size > BYTES_LIMIT:
        raise InputError(f"{path} is over 1 GiB, the limit for NIR. Is it the right file?")
    try:
        graph = nir.read(path, type_check=False)
    except (OSError, LookupError, ValueError, TypeError, AssertionError, AttributeError) as error:
        raise InputError(
            f"{path} cannot be read as NIR ({error!r}). Save it with nir.write."
        ) from None
    if not isinstance(graph, nir.NIRGraph):
        raise InputError(f"{path} holds one {type(graph).__name__} node. Save a whole NIRGraph.")
    return graph


def read_notes(graph: Any) -> dict[str, Any]:
    """The design keys that `export` or `pretrain` left in a graph, by their dotted names."""
    try:
        return dict(json.loads(graph.metadata.get(NOTES, "{}")))
    except ValueError, TypeError, AttributeError:
        raise InputError(f"it has damaged metadata under '{NOTES}'. Export it again.") from None


def _flatten(graph: Any, prefix: str = "") -> tuple[dict[str, Any], set[tuple[str, str]]]:
    """The nodes and edges, with those of each graph inside it in its place."""
    nodes = {}
    edges = set()
    ports: dict[tuple[str, str], str] = {}
    for name, node in graph.nodes.items():
        if type(node).__name__ != "NIRGraph":
            nodes[prefix + name] = node
            continue
        inner, inner_edges = _flatten(node, f"{prefix}{name}.")
        nodes |= inner
        edges |= inner_edges
        ports |= {(name, type(own).__name__): f"{name}.{key}" for key, own in node.nodes.items()}
    for source, target in graph.edges:
        ends = (ports.get((source, "Output"), source), ports.get((target, "Input"), target))
        edges.add((prefix + ends[0], prefix + ends[1]))
    return nodes, edges


def find_chain(graph: Any) -> list[Link]:
    """The graph's `Input`, and then the nodes that compute something, in order."""
    nodes, edges = _flatten(graph)
    kinds = {name: type(node).__name__ for name, node in nodes.items()}
    if odd := [f"'{n}' ({k})" for n, k in kinds.items() if k not in (*_SUPPORTED, *_PORTS)]:
        raise InputError(
            f"these nodes are not supported: {', '.join(odd)}. Use {', '.join(_SUPPORTED)}."
        )
    if missing := sorted({name for edge in edges for name in edge} - set(nodes)):
        raise InputError(f"an edge names '{missing[0]}', which is no node. Export it again.")
    after = defaultdict(set)
    before = defaultdict(set)
    for source, target in edges:
        after[source].add(target)
        before[target].add(source)
    feedback = {}
    for name in [name for name, kind in kinds.items() if kind in _FEEDBACK]:
        if len(after[name]) == 1 and after[name] == before[name]:
            (neurons,) = after[name]
            if kinds[neurons] in NEURONS and neurons not in feedback:
                feedback[neurons] = name
                after[neurons].remove(name)
    order = [name for name, kind in kinds.items() if kind == "Input" and not before[name]][:1]
    while order and len(after[order[-1]]) == 1 and len(order) <= len(nodes):
        order += after[order[-1]]
    if not order or after[order[-1]] or len(order) + len(feedback) != len(nodes):
        where = f" at '{order[-1]}'" if order else ""
        raise InputError(
            f"its nodes branch or loop{where}. Use a chain from one Input, in which neurons may "
            "feed themselves through one Affine, Linear or Scale."
        )
    names = order[:1] + [name for name in order if kinds[name] not in _PORTS]
    return [Link(name, nodes[name], nodes.get(feedback.get(name, ""))) for name in names]


def without_classifier(chain: list[Link]) -> list[Link]:
    """The chain up to its last node of weights."""
    places = [place for place, link in enumerate(chain) if link.kind in WEIGHTS]
    if len(places) < 2:
        raise InputError("a backbone loses its last layer, so it needs two or more. Add one.")
    return chain[: places[-1]]
