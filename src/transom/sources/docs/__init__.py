"""The documentation server: an API's reference by group, and a folder of guides."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from transom.config import Settings
from transom.model import Offer, Tool
from transom.sources.docs.guides.folder import read_guides
from transom.sources.docs.guides.offer import offer_guides
from transom.sources.docs.llms import llms_txt
from transom.sources.docs.reference.groups import groups_of
from transom.sources.docs.reference.offer import offer_reference

if TYPE_CHECKING:
    from transom.sources.openapi import Api

__all__ = ["Documentation", "documentation"]


@dataclass(frozen=True, slots=True)
class Documentation:
    offer: Offer
    llms_txt: Callable[[], str] | None


def documentation(
    name: str, title: str, apis: Sequence["Api"], selected: Sequence[Tool], settings: Settings
) -> Documentation:
    """`selected` are the tools that `include` and `exclude` leave: the reference shows no other."""
    budget = settings.limits.result_bytes
    offer = Offer()
    if settings.docs.api is not False and (groups := groups_of(apis, selected)):
        offer += offer_reference(groups, name, budget)
    if settings.docs.guides is not None:
        guides, warnings = read_guides(Path(settings.docs.guides))
        offer += offer_guides(guides, name, budget) + Offer(warnings=warnings)
    if not offer.tools:
        return Documentation(offer, None)
    about = apis[0].description if len(apis) == 1 else ""
    return Documentation(offer, partial(llms_txt, title, about, offer.resources, settings.server))
