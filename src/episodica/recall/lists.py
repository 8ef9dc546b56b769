"""Study lists for categorised free recall, laid out as in the task of Kragel et al. (2021)."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from episodica.errors import InputError

LAYOUTS = ("ABCABC", "ABCACB", "ABCBAC", "ABCBCA")
"""The orders in which a list shows its six pairs of words from three categories."""

# Everyday examples of the task's kinds of category, for synthetic data. They are not the task's own word pool.
_EXAMPLES = {
    "APPLIANCES": "oven stove toaster freezer blender dryer kettle heater boiler fridge juicer grill",
    "BEVERAGES": "water milk tea coffee juice beer wine cider cocoa soda lemonade whisky",
    "BIRDS": "robin eagle owl crow hawk swan pigeon parrot heron finch stork wren",
    "BODYPARTS": "arm leg hand foot nose ear knee elbow ankle chin thumb neck",
    "BUILDING": "door window roof wall floor ceiling stairs chimney attic cellar porch balcony",
    "CLOTHING": "shirt coat hat sock dress skirt scarf glove jacket sweater belt vest",
    "DESSERTS": "cake pie cookie pudding brownie custard tart sorbet fudge mousse trifle doughnut",
    "ELECTRONICS": "radio phone computer television printer camera laptop speaker monitor router modem keyboard",
    "FARMANIMALS": "cow pig horse sheep goat chicken donkey duck turkey goose mule calf",
    "FLOWERS": "rose tulip daisy lily orchid violet poppy iris daffodil peony lilac crocus",
    "FRUIT": "apple pear banana grape peach cherry lemon plum mango melon orange apricot",
    "FURNITURE": "chair table bed desk sofa stool bench dresser shelf cabinet wardrobe cot",
    "INSECTS": "ant bee wasp moth beetle fly mosquito cricket butterfly flea termite locust",
    "INSTRUMENTS": "piano guitar violin flute drum trumpet cello harp oboe tuba banjo clarinet",
    "KITCHENTOOLS": "spoon fork knife whisk ladle spatula grater pan pot sieve tongs peeler",
    "LANDSCAPES": "mountain river valley lake hill desert island beach cliff canyon meadow swamp",
    "OCEANANIMALS": "whale shark dolphin crab octopus seal squid lobster eel tuna oyster jellyfish",
    "OFFICESUPPLIES": "pen pencil paper stapler folder eraser ruler envelope tape marker binder ink",
    "TOOLS": "hammer saw drill wrench pliers chisel screwdriver shovel clamp crowbar mallet rake",
    "TOYS": "doll ball kite puzzle blocks marbles puppet balloon rattle frisbee dominoes crayons",
    "TREES": "oak pine maple birch willow elm cedar palm spruce beech poplar fir",
    "VEGETABLES": "carrot potato onion cabbage celery spinach lettuce broccoli turnip leek radish peas",
    "VEHICLES": "car bus truck train bicycle boat van taxi tractor scooter tram airplane",
    "WEATHER": "rain snow wind fog hail storm thunder cloud frost sleet drizzle lightning",
    "ZOO": "lion tiger zebra giraffe elephant monkey bear gorilla panda camel leopard hippo",
}
WORD_POOL = {category: tuple(words.upper().split()) for category, words in _EXAMPLES.items()}


def make_lists(n_lists: int, rng: np.random.Generator, pool: Mapping[str, Sequence[str]] = WORD_POOL) -> pd.DataFrame:
    """Return one session's study lists, with the columns list, position, item and category.

    A list has four words from each of three categories, shown in pairs. Categories are used as evenly as can be, and
    no word comes again until its category has run out: with the default pool, not within 25 lists.
    """
    if len(pool) < 3 or min(map(len, pool.values())) < 4:
        raise InputError("a word pool needs at least 3 categories of at least 4 words each.")
    names, uses = list(pool), np.zeros(len(pool))
    unused: dict[str, list[str]] = {name: [] for name in names}
    rows = []
    for number in range(1, n_lists + 1):
        chosen = rng.permutation(np.argsort(uses + rng.random(len(pool)))[:3])
        uses[chosen] += 1
        categories = dict(zip("ABC", (names[index] for index in chosen), strict=True))
        for name in categories.values():
            if len(unused[name]) < 4:
                unused[name] = rng.permutation(list(pool[name])).tolist()
        order = [categories[block] for block in LAYOUTS[rng.integers(len(LAYOUTS))] for _ in range(2)]
        rows += [(number, position, unused[name].pop(), name) for position, name in enumerate(order, start=1)]
    return pd.DataFrame(rows, columns=["list", "position", "item", "category"])
