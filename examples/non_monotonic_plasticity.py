"""Two memories share some units. Recalling one pushes the other away or pulls it closer, by how much it wakes it.

The network and its numbers are our own illustration of non-monotonic plasticity, and were chosen to show the effect.
"""

import numpy as np

from episodica.leabra import FFFB, TEST, TRAIN, XX1, Custom, Fixed, Layer, NetworkSpec, Probe, Projection, Simulator


def non_monotonic(s, r, low=0.1, dip=0.3, high=0.6, weakening=1, strengthening=1):
    """Flat while two units are hardly active together, negative while moderately so, and positive while strongly."""
    coactivity = s.act_p * r.act_p
    if coactivity <= low:
        return 0
    if coactivity <= dip:
        return -weakening * (coactivity - low) / (dip - low)
    if coactivity <= high:
        return -weakening * (high - coactivity) / (high - dip)
    return strengthening * (coactivity - high) / (1 - high)


network = NetworkSpec(
    layers=[
        Layer(name="Cue", shape=(1, 2), role="input"),
        Layer(name="Memory", shape=(1, 20), xx1=XX1(gain=30), inhibition=FFFB(gi=1.3)),
    ],
    projections=[
        Projection(sender="Cue", receiver="Memory", rule=Fixed()),
        Projection(sender="Memory", receiver="Memory", rule=Custom(change=non_monotonic, learning_rate=1)),
    ],
).changed({"Memory.expected_activity": {"init": 0.3, "fixed": True}})

# Memory A has units 0 to 5, and B has 4 to 9. Each cue reaches the two shared units mostly through its own four.
memories = np.zeros((2, 20))
memories[0, :6] = memories[1, 4:10] = 1
weights = {
    "CueToMemory": np.where(memories, np.where(memories.all(axis=0), 0.25, 0.9), 0.1),
    "MemoryToMemory": np.where(np.eye(20), np.nan, np.where(memories.T @ memories, 0.9, 0.1)),
}
ACTIVITY = [Probe(layer="Memory", variable="act_p")]


def similarity(simulator):
    return np.corrcoef(simulator.run(TEST, {"Cue": np.eye(2)}, ACTIVITY).array("Memory/act_p"))[0, 1]


def recall_a(reminder_of_b):
    """Return the activity of B's own units as A is first recalled, and the change in similarity after ten recalls."""
    simulator = Simulator(network, weights=weights)
    before = similarity(simulator)
    seen = simulator.run(TRAIN, {"Cue": [[1, reminder_of_b]] * 10}, ACTIVITY).array("Memory/act_p")
    return seen[0, 6:10].mean(), similarity(simulator) - before


if __name__ == "__main__":
    print("B's cue  B's activity  Change in similarity")
    for reminder in (0, 0.2, 0.3, 0.4, 0.45, 0.5, 0.6, 0.8, 1):
        activity, change = recall_a(reminder)
        outcome = "differentiation" if change < -0.1 else "integration" if change > 0.1 else ""
        print(f"{reminder:7.2f}  {activity:12.2f}  {change:+20.2f}  {outcome}")
