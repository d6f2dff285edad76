"""Seeded JSON of the wrong shape, for tests whose subject is async and so cannot run under Hypothesis."""

import random

ODD_VALUES = (None, True, 0, -1, 1.5, 10**30, 1e308, "", " ", "x", "\0", "\ud800", "二" * 3000, [], [[]], [None], {})


def damaged(value, count, odd=()):
    """Copies of `value`, each with a few of its parts left out or replaced by one of ODD_VALUES or `odd`."""
    chance = random.Random(0)

    def damage(part):
        if not part or not isinstance(part, dict | list) or chance.random() < 0.15:
            return chance.choice(odd if odd and chance.random() < 0.5 else ODD_VALUES)
        copy = part.copy()
        place = chance.choice(list(part) if isinstance(part, dict) else range(len(part)))
        if chance.random() < 0.15:
            del copy[place]
        else:
            copy[place] = damage(part[place])
        return copy

    return [damage(damage(value)) if number % 3 == 0 else damage(value) for number in range(count)]
