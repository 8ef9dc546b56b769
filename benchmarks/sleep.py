"""Free-running cycles on the two networks of Singh, Norman & Schapiro (2022). The Go times are stated ones."""

import numpy as np
from timing import Row, cpu_seconds

from episodica.leabra import (
    CHL,
    FFFB,
    Balance,
    Depression,
    Fixed,
    FreeRun,
    Full,
    InitialWeights,
    Layer,
    NetworkSpec,
    OneToOne,
    Oscillation,
    Projection,
    Random,
    Simulator,
    TrialKind,
)

GO = "tuned Go build"
HIPPOCAMPUS = {"DG": ((15, 15), 2.8), "CA3": ((12, 12), 5), "pCA1": ((10, 10), 2.2), "dCA1": ((10, 10), 2.2)}
WEAK, STRONG = InitialWeights(mean=0.1, spread=0.5), InitialWeights(mean=0.9, spread=0.01)


def layers(shapes_and_gains):
    return [Layer(name=name, shape=shape, inhibition=FFFB(gi=gi)) for name, (shape, gi) in shapes_and_gains.items()]


def link(sender, receiver, rate=0.05, share=None, balance=False, **more):
    rule = CHL(hebb=0, learning_rate=rate, balance=Balance(on=balance)) if rate else Fixed()
    more.setdefault("pattern", Random(share=share) if share else Full())
    return Projection(sender=sender, receiver=receiver, rule=rule, **more)


def satellites(seed, trials=250):
    """Return the first simulation's network after some training, and its block of sleep."""
    visible = {f"F{number}": ((6, 1), 2.1) for number in range(1, 6)}
    visible |= {"ClassName": ((1, 3), 1.6), "CodeName": ((6, 15), 2.6)}
    links = [link("DG", "CA3", 0, 0.1, weights=STRONG, relative_scale=10), link("CA3", "pCA1")]
    links.append(link("CA3", "CA3", 0.1, balance=True, weights=WEAK, relative_scale=2))
    cortical = [link(*pair, 0.0001, weights=WEAK) for name in visible for pair in ((name, "CTX"), ("CTX", name))]
    for name in visible:
        links += [link(name, "DG", 0.1, 0.6, relative_scale=5 if name == "CodeName" else 1), link("pCA1", name)]
        sparse = Random(share=0.1, draw="features" if name.startswith("F") else None)
        links += [link(name, "CA3", 0.1, pattern=sparse, may_be_empty=True), link(name, "dCA1"), link("dCA1", name)]
    spec = NetworkSpec(layers=layers(visible | HIPPOCAMPUS | {"CTX": ((20, 20), 2.4)}), projections=links + cortical)
    network, rng = Simulator(spec, seed), np.random.default_rng(seed)
    for group, member in zip(rng.integers(3, size=trials), rng.integers(5, size=trials), strict=True):
        shown = {f"F{n + 1}": np.eye(6)[[group + 3 * (0 < member == n)]] for n in range(5)}
        shown |= {"ClassName": np.eye(3)[[group]], "CodeName": np.tile(np.eye(15)[[5 * group + member]], 6)}
        withheld = f"F{member + 1}" if member and rng.random() < 0.5 else "CodeName"
        network.run(TrialKind(roles=dict.fromkeys(visible, "input") | {withheld: "target"}), shown)
    waves = dict.fromkeys(["F1", "F2", "F3", "F4", "F5", "DG", "CA3"], Oscillation(amplitude=0.05))
    waves |= dict.fromkeys(["ClassName", "CTX", "pCA1", "dCA1"], Oscillation(amplitude=0.015))
    learning = [projection.name for projection in cortical]
    return network, FreeRun(
        cycles=30_000, learning=learning, learning_rate=0.03, inhibition=waves, plus_threshold=0.999965
    )


def environments(seed):
    """Return the second simulation's network after both environments, and its NREM block."""
    visible = {"EXT": ((10, 12), 2.1), "Input": ((10, 12), 3.2), "Output": ((10, 12), 2.8)}
    links = [
        link("EXT", "Input", 0, pattern=OneToOne(), weights=STRONG.replace(spread=0.25), relative_scale=10),
        link("Output", "Input", 0, pattern=OneToOne(), weights=STRONG.replace(spread=0), relative_scale=5),
        *(link("Input", "DG", 0.1, 0.6), link("Input", "CA3", 0.1, 0.2), link("CA3", "pCA1", share=0.2)),
        link("DG", "CA3", 0, 0.1, weights=STRONG, relative_scale=10),
        link("CA3", "CA3", 0.2, balance=True, weights=WEAK, relative_scale=2),
        *(link("Input", "dCA1"), link("pCA1", "Output", relative_scale=3), link("dCA1", "Output", relative_scale=3)),
        *(link("Output", "pCA1", 0.04), link("Output", "dCA1", 0.04)),
        *(link("Input", "CTX", weights=WEAK), link("CTX", "Output", weights=WEAK)),
    ]
    sizes = visible | HIPPOCAMPUS | {"dCA1": ((10, 10), 1.8), "CTX": ((20, 20), 2)}
    network = Simulator(NetworkSpec(layers=layers(sizes), projections=links), seed)
    cortical, both = ("InputToCTX", "CTXToOutput"), TrialKind(roles={"EXT": "input", "Output": "target"})
    for columns, kind, epochs in (
        ((0, 1, 2, 3, 6, 7, 8), both.replace(off=tuple(HIPPOCAMPUS)), 34),
        ((0, 1, 4, 5, 9, 10, 11), both.replace(learning=[p.name for p in links if p.name not in cortical]), 4),
    ):
        items = np.tile(np.kron(np.eye(10), np.isin(range(12), columns)), (epochs, 1))
        network.run(kind, {"EXT": items, "Output": items})
    depression = Depression(inc=0.0009, dec=0.0005)
    return network, FreeRun(
        off=("EXT",), learning=cortical, depression=depression, plus_threshold=0.99995, min_layer_activity=1
    )


def row(work, network, block, go) -> Row:
    events = len(network.fork().run_free(block).events)
    seconds = cpu_seconds(lambda: network.fork().run_free(block)) / block.cycles
    return Row(work, seconds, GO, go, False, method=f"trained; {block.cycles:,} cycles with {events} learning events")


def measure() -> list[Row]:
    network, nrem = environments(1)
    rem = nrem.replace(off=("EXT", *HIPPOCAMPUS), plus_threshold=0.999995)
    return [
        row("Sleep cycle, Simulation 1", *satellites(1), 0.0010),
        row("NREM cycle, Simulation 2", network, nrem, 0.0011),
        row("REM cycle, Simulation 2", network, rem, 0.0006),
    ]


if __name__ == "__main__":
    for each in measure():
        print(each, f"({each.method})")
