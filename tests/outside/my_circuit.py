"""A circuit of a user's own, in one file: a pattern associator with a hidden layer, and no hippocampus."""

from episodica.circuits.contract import CircuitSpec, Part
from episodica.leabra import TEST, TRAIN, Layer, NetworkSpec, Projection

ASSOCIATOR = CircuitSpec(
    name="associator",
    network=NetworkSpec(
        layers=[
            Layer(name="Cue", shape=(7, 7), role="input"),
            Layer(name="Hidden", shape=(10, 10)),
            Layer(name="Word", shape=(7, 7), role="target"),
        ],
        projections=[
            Projection(sender="Cue", receiver="Hidden"),
            Projection(sender="Hidden", receiver="Word"),
            Projection(sender="Word", receiver="Hidden", relative_scale=0.2),
        ],
    ),
    kinds={"study": TRAIN, "test": TEST},
    parts={"cue": Part(layer="Cue"), "word": Part(layer="Word")},
    answer=["Word"],
)
