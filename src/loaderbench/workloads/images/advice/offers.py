"""Describe what was measured apart since it changes the pixels, for advice.json and for the screen."""

from typing import Any

from loaderbench.advise.advice_text import offer_line
from loaderbench.advise.export import export_command
from loaderbench.advise.question import DATASET
from loaderbench.harness.install.addons import ADDONS
from loaderbench.workloads.images.advice.prices import Prices
from loaderbench.workloads.images.advice.search import SearchResult
from loaderbench.workloads.images.advice.setups import Offer
from loaderbench.workloads.images.advice.sizing import Sizing


def entries(result: SearchResult, prices: Prices, sizing: Sizing) -> list[dict[str, Any]]:
    """Return an entry for each offer that was measured, the fastest first."""
    found = []
    for offer, candidate in sorted(result.offers, key=lambda pair: -pair[1].speed.median):
        entry = {
            "name": sizing.name_of(offer.setup, offer.dataset),
            offer.key: offer.value,
            **candidate.speed_columns,
            **candidate.speed.over(result.choice.speed).as_columns(),
            "price": _price(offer, prices),
            "command": export_command(prices.question, {offer.key: offer.value}),
        }
        found.append(entry)
    return found


def lines(offered: list[dict[str, Any]]) -> dict[str, str]:
    """Return the advice's line on those entries. Only one that is surely faster gets its command."""
    if not offered:
        return {}
    said = ["these change what the model sees, so none is chosen. Check its accuracy if you take one."]
    for entry in offered:
        said.append(offer_line(entry))
        is_faster = entry["verdict"] == "faster"
        said.append(f"  for {entry['price']}: {entry['command']}" if is_faster else "  which is no sure gain")
    return {"Offers": "\n".join(said)}


def _price(offer: Offer, prices: Prices) -> str:
    if offer.dataset != DATASET:
        return f"{prices.disk(offer.setup.library, offer.dataset)} of disk"
    if offer.key == "decoder":
        return f"the package {ADDONS[offer.setup.decoder]}"
    return prices.of_step(offer.setup)
