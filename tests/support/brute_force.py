"""The metrics by their definitions: every tie order and every draw is spelled out. Shares no code."""

import math
from itertools import combinations, permutations, product
from statistics import fmean


def metric(name, ranking, grades):
    """`ranking` has an item or None per slot; `grades` holds the relevant items."""
    head, _, cutoff = name.partition("@")
    kind, _, options = head.rstrip(")").partition("(")
    options = dict(option.split("=") for option in options.split(",") if option)
    k = int(cutoff) if cutoff else max(len(ranking), len(grades))
    gain = {"linear": float, "exp": lambda g: 2**g - 1, "binary": lambda g: 1}[options.get("gain", "linear")]

    def discount(p):
        return 1 / max(1, math.log2(p)) if options.get("discount") == "max" else 1 / math.log2(p + 1)

    hits = [(p, grades[item]) for p, item in enumerate(ranking[:k], 1) if item in grades]
    ideal = [max(grades.values())] * k if options.get("ideal") == "k" else sorted(grades.values())[::-1][:k]
    dcg = sum(gain(grade) * discount(p) for p, grade in hits)
    idcg = sum(gain(grade) * discount(p) for p, grade in enumerate(ideal, 1))
    if floor := float(options.get("min_grade", 0)):
        grades = {item: grade for item, grade in grades.items() if grade >= floor}
        return (
            metric(name.replace(f"min_grade={options['min_grade']}", "").replace("()", ""), ranking, grades)
            if grades
            else 0
        )
    relevant, p = (
        min(k, len(grades)) if options.get("over") == "min" else len(grades),
        float(options.get("p", 0.8)),
    )
    return {
        "cg": sum(gain(grade) for _, grade in hits),
        "dcg": dcg,
        "idcg": idcg,
        "ndcg": dcg / idcg,
        "precision": len(hits) / k,
        "recall": len(hits) / relevant,
        "map": sum(n / p for n, (p, _) in enumerate(hits, 1)) / relevant,
        "mrr": 1 / hits[0][0] if hits else 0,
        "f1": 2 * len(hits) / (k + len(grades)),
        "r_precision": sum(place <= len(grades) for place, _ in hits) / len(grades),
        "rbp": (1 - p) * sum(p ** (place - 1) for place, _ in hits),
        "hit_rate": 1 if hits else 0,
    }[kind]


def ties_of(rows, *, ranked, first_rank=1, seen=(), relevant=()):
    """A list's (item, rank or score) rows as ties in order. None is a slot with no item that counts."""
    ties, listed, slots = [], set(), 0
    for key in sorted({key for _, key in rows}, reverse=not ranked):
        if ranked:
            gap = max(0, key - first_rank - slots)
            ties += [[None]] * gap
            slots += gap
        tie, behind = [], []
        for item in (item for item, row_key in rows if row_key == key):
            slots += 1
            if item in listed and item in relevant:  # A hit does not tie with its own copy.
                behind.append([None])
            elif item not in seen:
                tie.append(None if item in listed else item)
            listed.add(item)
        ties += [tie, *behind]
    return ties


def over_tie_orders(names, ties, grades):
    """name → (mean, worst, best) over all orders of all ties."""
    orders = [set(permutations([item if item in grades else None for item in tie])) for tie in ties]
    rankings = [[item for tie in choice for item in tie] for choice in product(*orders)]
    values = {name: [metric(name, ranking, grades) for ranking in rankings] for name in names}
    return {name: (fmean(by_order), min(by_order), max(by_order)) for name, by_order in values.items()}


def over_draws(names, ties, grades, negatives, size):
    """The same, averaged over every draw of `size` from `negatives` negatives. The unlisted tie last."""
    listed = {item for tie in ties for item in tie}
    tie_of_negative = [n for n, tie in enumerate(ties) for item in tie if item not in grades][:negatives]
    tie_of_negative += [len(ties)] * (negatives - len(tie_of_negative))
    relevant = [[item for item in tie if item in grades] for tie in ties] + [sorted(set(grades) - listed)]
    known, outcomes = {}, []
    for drawn in combinations(tie_of_negative, min(size, negatives)):
        if drawn not in known:
            among = [tie + [None] * drawn.count(n) for n, tie in enumerate(relevant)]
            known[drawn] = over_tie_orders(names, among, grades)
        outcomes.append(known[drawn])
    return {
        name: tuple(fmean(outcome[name][side] for outcome in outcomes) for side in range(3)) for name in names
    }
