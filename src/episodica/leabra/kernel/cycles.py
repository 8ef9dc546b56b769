"""The order in which layers take their cycles.

In each cycle a layer hears what the others sent after the cycle before. Nothing else ties their clocks, so a layer may
run ahead of one that takes several steps to answer it. That lets one large projection, the batched one, wait until its
sender has several cycles of changes ready, and read its weights once for all of them. In the hippocampus this is CA3 to
CA1, whose answer takes four cycles to come back. The result does not depend on how the cycles are batched.

In a large network, that sender and the layers that feed it alone wait until the others can go no further. Each then
takes several cycles in a row, while its units and the rows that it reads are still near the core.
"""

from episodica.leabra.kernel.layout import SLOTS, Network
from episodica.leabra.kernel.neurons import cycle_layer
from episodica.leabra.kernel.sending import find_changes, send, send_batch
from episodica.leabra.kernel.simd import inlined, routine


@inlined
def _sends(net: Network, number: int) -> bool:
    return net.projections[number].on and net.wiring[number].g_scale != 0


@inlined
def _ready(net: Network, layer: int, batched: int, delivered: int) -> bool:
    """Tell whether all of a layer's input for its next cycle exists, and there is room for what it will send."""
    clocks = net.clocks
    for number in range(net.projections.size):
        sender, receiver = net.projections[number].sender, net.projections[number].receiver
        if _sends(net, number):
            offered, taken = (delivered, delivered) if number == batched else (clocks[sender] + 1, clocks[receiver])
            if layer == receiver and offered <= clocks[layer]:
                return False
            if layer == sender and clocks[layer] + 1 - taken >= SLOTS:
                return False
    return True


@routine
def run_cycles(net: Network, count: int) -> None:
    clocks, steps, batched, batch_start, delivered = net.clocks, 0, -1, 0, 0
    for number in range(net.projections.size):
        if net.projections[number].batched and _sends(net, number) and not net.wiring[number].sparse:
            batched = number
    for layer in range(net.layers.size):
        clocks[layer] = 0 if net.layers[layer].on else count
        if clocks[layer] < count:
            steps += count
            find_changes(net, net.layers[layer], 0)
    takes_turns, waiters_turn = False, False
    for layer in range(net.layers.size):
        takes_turns |= net.layers[layer].waits
    while steps > 0:
        before = steps
        for layer in range(net.layers.size):
            if net.layers[layer].waits != waiters_turn:
                continue
            # With nothing batched and no turns, going round the layers in order keeps them all ready.
            while clocks[layer] < count and (
                (batched < 0 and not takes_turns) or _ready(net, layer, batched, delivered)
            ):
                cycle = clocks[layer]
                for number in range(net.projections.size):
                    if net.projections[number].receiver == layer and _sends(net, number):
                        send(net, number, cycle, batch_start)
                cycle_layer(net, layer, cycle == count - 1)
                if cycle + 1 < count:
                    find_changes(net, net.layers[layer], cycle + 1)
                clocks[layer] += 1
                steps -= 1
                if not waiters_turn:
                    break
        if steps == before:
            if batched >= 0 and waiters_turn == takes_turns:
                ends = net.projections[batched]
                offered = min(clocks[ends.sender] + 1, count)
                if clocks[ends.receiver] == delivered < offered:
                    batch_start, delivered = delivered, offered
                    send_batch(net, batched, batch_start, delivered - batch_start)
            waiters_turn = takes_turns and not waiters_turn
