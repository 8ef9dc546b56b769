"""A textbook Leabra network learns 25 random associations between 5 x 5 patterns."""

import numpy as np

from episodica.leabra import FFFB, TRAIN, Layer, NetworkSpec, Probe, Projection, Simulator

network = NetworkSpec(
    layers=[
        Layer(name="Input", shape=(5, 5), role="input"),
        Layer(name="Hidden1", shape=(7, 7)),
        Layer(name="Hidden2", shape=(2, 4, 3, 2)),
        Layer(name="Output", shape=(5, 5), role="target", inhibition=FFFB(gi=1.4)),
    ],
    projections=[
        Projection(sender="Input", receiver="Hidden1"),
        Projection(sender="Hidden1", receiver="Hidden2"),
        Projection(sender="Hidden2", receiver="Hidden1", relative_scale=0.2),
        Projection(sender="Hidden2", receiver="Output"),
        Projection(sender="Output", receiver="Hidden2", relative_scale=0.2),
    ],
)
rng = np.random.default_rng(0)
inputs, targets = rng.permuted(np.tile(np.arange(25) < 6, (2, 25, 1)), axis=-1)

if __name__ == "__main__":
    simulator = Simulator(network, seed=0)
    errors = Probe(layer="Output", variable="sse")
    for epoch in range(1, 201):
        order = rng.permutation(25)
        recorded = simulator.run(TRAIN, {"Input": inputs[order], "Output": targets[order]}, [errors])
        wrong = int((recorded["Output/sse"] > 0).sum())
        print(f"epoch {epoch}: {wrong} of 25 wrong")
        if not wrong:
            break
