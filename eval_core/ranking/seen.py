"""The items that leave each request's ranking, stored without a copy of the history for every request."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from eval_core.common.arrays import Ints, ranges, runs, starts_run
from eval_core.ranking.pairs import Pairs, pair_keys


@dataclass(frozen=True)
class Layer:
    """Items that a group of requests share."""

    pairs: Pairs  # of a group and an item
    group: Ints | None = None  # per request; None where each request is its own group

    def groups(self, request: Ints) -> Ints:
        return request if self.group is None else self.group.take(request)

    def of_requests(self, requests: Ints) -> "Layer":
        """Return the layer of these requests, which are in order."""
        if self.group is None:
            return Layer(self.pairs.of_requests(requests)[0])
        is_new = starts_run(group := self.group[requests])
        return Layer(self.pairs.of_requests(group[is_new])[0], np.cumsum(is_new, dtype=np.int32) - 1)

    def per_request(self, per_group: Ints) -> Ints:
        return per_group if self.group is None else per_group[self.group]


@dataclass(frozen=True)
class Seen:
    """A request's seen items are those of its group in every layer, and no item is in two of them.

    Layers go from coarse to fine: each group lies within one group of every earlier layer.
    """

    layers: Sequence[Layer]
    ever: Layer | None = None  # holds all that any layer does, which spares most look-ups the layers

    @classmethod
    def of(cls, pairs: Pairs, group: Ints | None = None) -> Self:
        return cls([Layer(pairs, group)])

    @classmethod
    def of_spells(cls, user: Ints, item: Ints, first: Ints, end: Ints) -> Self:
        """Build it from spells: an item is seen from request `first` up to `end`, which belong to one user.

        `user` has an entry per request, in order. As in a segment tree, a spell is cut into blocks of 1, 2, 4…
        requests, so that it is stored at most twice per layer however many requests it covers.
        """
        starts, sizes = runs(user)
        start, size = np.repeat(starts, sizes), np.repeat(sizes, sizes)
        step, start, size = np.arange(len(user)) - start, start[first], size[first]
        first, end = first - start, end - start

        def layer(group: Ints, request: Ints, items: Ints) -> Layer:
            return Layer(Pairs.of(group[request], items, int(group[-1]) + 1), group)

        users = np.cumsum(starts_run(user), dtype=np.int32) - 1
        ever, always = layer(users, start, item), (first == 0) & (end == size)
        whole, blocks = layer(users, start[always], item[always]), list[Layer]()
        # A spell that lasts to the user's last request may as well last for ever, which takes fewer blocks.
        end, left, level = np.where(end == size, 1 << 40, end), np.flatnonzero(~always), 0
        while len(left := left[(first[left] < end[left]) & (first[left] << level < size[left])]):
            heads, tails = left[first[left] % 2 == 1], left[end[left] % 2 == 1]
            block = np.concatenate([first[heads], end[tails] - 1])
            if len(spells := np.concatenate([heads, tails])):
                group = np.cumsum(starts_run(user, step >> level), dtype=np.int32) - 1
                blocks.append(layer(group, start[spells] + (block << level), item[spells]))
            first[left], end[left], level = (first[left] + 1) >> 1, end[left] >> 1, level + 1
        return cls([whole, *reversed(blocks)], ever if blocks else None)

    @cached_property
    def counts(self) -> Ints:
        """Seen items per request."""
        return _total([layer.per_request(layer.pairs.counts) for layer in self.layers])

    @cached_property
    def pairs(self) -> Pairs:
        """Every request's own copy. Take it only of requests whose `counts` are known to be bounded."""
        by_layer = [
            layer.pairs if layer.group is None else layer.pairs.of_requests(layer.group)[0]
            for layer in self.layers
        ]
        if len(by_layer) == 1:
            return by_layer[0]
        return Pairs.from_keys(
            np.sort(np.concatenate([pairs.keys for pairs in by_layer])), by_layer[0].requests
        )

    def count_below(self, code: int) -> Ints:
        """Return how many of each request's seen items have a lower code."""
        kept = ((layer, layer.pairs.request[layer.pairs.item < code]) for layer in self.layers)
        return _total(
            [
                layer.per_request(np.bincount(requests, minlength=layer.pairs.requests))
                for layer, requests in kept
            ]
        )

    def find(self, request: Ints, item: Ints) -> Ints:
        """Return the rows of the arguments that are seen, in order."""
        if self.ever:
            rows_ever = self.ever.pairs.find(self.ever.groups(request), item)[0]
            return rows_ever[Seen(self.layers).find(request[rows_ever], item[rows_ever])]
        rows = [layer.pairs.find(layer.groups(request), item)[0] for layer in self.layers]
        return rows[0] if len(rows) == 1 else np.sort(np.concatenate(rows))

    def of_requests(self, requests: Ints) -> "Seen":
        layers = [layer.of_requests(requests) for layer in self.layers]
        if layers[0].pairs.requests == len(
            requests
        ):  # Where no two requests share a group, layers save nothing.
            return Seen.of(Seen(layers).pairs)
        return Seen(layers, self.ever and self.ever.of_requests(requests))


class SeenInOrder:
    """Seen items along one ranking that all requests share. `place` gives each item's position in it."""

    def __init__(self, seen: Seen, place: Ints) -> None:
        self._layers = seen.layers
        self._keys = [
            np.sort(pair_keys(layer.pairs.request, place[layer.pairs.item])) for layer in seen.layers
        ]

    def before(self, request: Ints, position: Ints, layers: int | None = None) -> Ints:
        """Return how many seen items come before each position."""
        counts = [np.zeros(len(request), dtype=np.int64)]
        for layer, keys in zip(self._layers[:layers], self._keys, strict=False):
            group = layer.groups(request)
            counts.append(np.searchsorted(keys, pair_keys(group, position)) - layer.pairs.starts[group])
        return _total(counts)

    def position_of_unseen(self, request: Ints, nth: Ints) -> Ints:
        """Return the position of each request's n-th unseen item, counted from 0."""
        for number in reversed(range(len(self._layers))):
            layer, keys = self._layers[number], self._keys[number]
            # The n-th unseen item lies past each seen item that has at most n unseen ones before it.
            unseen_before = keys - ranges(0, layer.pairs.counts)
            if number and layer.group is not None:
                member = np.unique(layer.group, return_index=True)[1][layer.pairs.request]
                unseen_before -= self.before(member, keys.astype(np.int32), layers=number)
            group = layer.groups(request)
            nth = (
                nth
                + np.searchsorted(unseen_before, pair_keys(group, nth), side="right")
                - layer.pairs.starts[group]
            )
        return nth


def _total(arrays: Sequence[Ints]) -> Ints:
    return sum(arrays[1:], arrays[0])
