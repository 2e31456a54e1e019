"""A program's sites: the places in its code that make model calls, and what is known of each.

The sites are those of a healthy call. One is named by the innermost of the program's lines on its requests'
stacks. Where a helper serves several callers, each caller is a site, since each handles errors in its own
way. A program with no shim has no stacks, and its sites are told apart by API, model and streaming alone.

A retry and a fallback belong to the site of the step that they try again, whichever line sends them.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from chaosplay.programs.origins import Place, Retrier, Stack, library_called_in
from chaosplay.scenario.libraries.vendors import EMBEDDING_APIS

if TYPE_CHECKING:
    from chaosplay.programs.request_log import ProgramRequest


class Fallback(NamedTuple):
    to: str
    """Names the provider or the model."""
    by: str = ""
    place: Place | None = None
    """The line that turns to it."""
    client: "Site | None" = None
    """What its requests show of the client that sends them."""


class Site(NamedTuple):
    id: int
    """From 1, in the order of a healthy call."""
    name: str
    """What a fault's `site` must say to hit it."""
    api: str
    model: str
    stream: bool
    vendor: str
    """Whose API it speaks."""
    place: Place | None = None
    stack: Stack = ()
    """As it was at its first request."""
    language: str = ""
    library: str = ""
    """The package that the program's innermost line calls."""
    has_sdk: bool = False
    """Its requests carry the headers of the vendor's own SDK."""
    is_installed: bool = False
    """Its code lies among the installed packages, so it is not the user's to edit."""
    steps: int = 1
    """How many a healthy call makes here."""
    is_a_batch: bool = False
    """Those are several, and none builds on another."""
    asks_for_schema: bool = False
    built: Place | None = None
    """Where its client was built."""
    timeout: float | None = None
    """None is not known, unless it has none."""
    has_no_timeout: bool = False
    is_blocking: bool = False
    blocks_a_loop: bool = False
    retriers: tuple[Retrier, ...] = ()
    """Outermost first."""
    fallback: Fallback | None = None
    passes_on_half_answers: bool = False
    """A reply that was cut short here was seen in a later request."""

    @property
    def is_conversation(self) -> bool:
        return self.api not in EMBEDDING_APIS

    @property
    def line_of_the_call(self) -> Place | None:
        """The line that calls the library. That is not the site's own place if a helper holds it."""
        return self.stack[-1] if self.stack else None

    def joined_with(self, other: "Site") -> "Site":
        """Returns what two runs have shown of one site."""
        return self._replace(
            retriers=joined(self.retriers, other.retriers),
            fallback=self.fallback or other.fallback,
            blocks_a_loop=self.blocks_a_loop or other.blocks_a_loop,
            passes_on_half_answers=self.passes_on_half_answers or other.passes_on_half_answers,
        )

    def to_dict(self) -> dict[str, Any]:
        return _as_json(self)  # type: ignore[no-any-return]


def _as_json(value: Any) -> Any:
    if hasattr(value, "_asdict"):
        return {name: _as_json(field) for name, field in value._asdict().items()}
    return [_as_json(each) for each in value] if isinstance(value, tuple) else value


def joined(known: Sequence[Retrier], more: Sequence[Retrier]) -> tuple[Retrier, ...]:
    """Returns each retrier once, with the most tries that it is known to make."""
    found: list[Retrier] = []
    for each in sorted((*known, *more), key=lambda each: -each.tries):
        if not any(each.is_same_as(other) for other in found):
            found.append(each)
    return tuple(sorted(found, key=lambda each: (each.is_sdk, each.depth)))


def places_by_stack(stacks: Collection[Stack]) -> dict[Stack, Place]:
    """Gives each stack the line that names its site."""
    uses = Counter(place for stack in stacks for place in stack)

    def split(group: list[Stack], depth: int, name: Place) -> dict[Stack, Place]:
        """The group's stacks share their innermost lines, up to that depth. So far `name` stands for them."""
        if len(group) == 1 or any(len(stack) == depth for stack in group):
            return dict.fromkeys(group, name)
        by_caller: dict[Place, list[Stack]] = defaultdict(list)
        for stack in group:
            by_caller[stack[-depth - 1]].append(stack)
        if len(by_caller) == 1:
            return split(group, depth + 1, name)
        # A caller that leads to other model calls too could not be aimed at alone.
        if any(uses[caller] > len(members) for caller, members in by_caller.items()):
            return dict.fromkeys(group, name)
        named: dict[Stack, Place] = {}
        for caller, members in by_caller.items():
            named |= split(members, depth + 1, caller)
        return named

    by_innermost: dict[Place, list[Stack]] = defaultdict(list)
    for stack in stacks:
        by_innermost[stack[-1]].append(stack)
    places: dict[Stack, Place] = {}
    for innermost, group in by_innermost.items():
        places |= split(group, 1, innermost)
    return places


def sites_of(steps: Sequence[Sequence["ProgramRequest"]]) -> list[Site]:
    """Returns the sites of a healthy call, given the tries at each of its steps."""
    firsts = [tries[0] for tries in steps]
    places = places_by_stack({each.stack for each in firsts if each.stack})
    groups: dict[tuple[Place | None, str, str, bool], list[ProgramRequest]] = defaultdict(list)
    for request in firsts:
        groups[places.get(request.stack), request.short_api, request.model, request.stream].append(request)
    sites_at = Counter(place for place, *_ in groups)
    sites: list[Site] = []
    for (place, api, model, stream), requests in groups.items():
        asked = f"{api} {model[:60]}" + (" streamed" if stream else "")
        name = asked
        if place:
            name = str(place) if sites_at[place] == 1 else f"{place} {asked}"
        sites.append(site_of(requests, len(sites) + 1, name, place))
    return sites


def site_of(requests: Sequence["ProgramRequest"], id: int, name: str, place: Place | None) -> Site:
    """Describes the site at which these steps began."""
    first = requests[0]
    is_chained = any(
        each.turn > first.turn or each.rejoinder not in (None, first.rejoinder) for each in requests
    )
    site = Site(
        id=id,
        name=name,
        api=first.short_api,
        model=first.model,
        stream=first.stream,
        vendor=first.sdk,
        place=place,
        stack=first.stack,
        language=first.language,
        has_sdk=first.has_sdk,
        steps=len(requests),
        is_a_batch=len({each.fingerprint for each in requests}) > 2 and not is_chained,
        asks_for_schema=any(each.is_conversation and each.gets_a_shape for each in requests),
        timeout=first.timeout,
        has_no_timeout=first.has_no_timeout,
    )
    origin = first.origin
    if origin is None:
        return site
    return site._replace(
        library=library_called_in(origin.frames),
        is_installed=any(frame.file and frame.package for frame in origin.frames),
        built=Place.of(origin.built[0]) if origin.built else None,
        is_blocking=origin.is_blocking,
        blocks_a_loop=origin.blocks_a_loop,
        retriers=retriers_set_in(first),
    )


def retriers_set_in(request: "ProgramRequest") -> tuple[Retrier, ...]:
    """Returns the SDK as a retrier, if the shim has read that it is one."""
    retries = request.origin.max_retries if request.origin else None
    return (Retrier(request.sdk, retries + 1, is_sdk=True),) if retries else ()


def site_for(request: "ProgramRequest", sites: Sequence[Site]) -> Site | None:
    """Returns the known site at which this request would begin a step."""

    def likeness(site: Site) -> tuple[int, bool, bool, bool]:
        # An agent's tool may ask a model too, beneath the line that runs the agent.
        depth = request.stack.index(site.place) if site.place else 0
        return (
            depth,
            site.api == request.short_api,
            site.model == request.model,
            site.stream == request.stream,
        )

    possible = [
        site
        for site in sites
        if site.is_conversation == request.is_conversation
        and (site.place in request.stack if site.place else not request.stack)
    ]
    return max(possible, key=likeness, default=None)


def names_for(request: "ProgramRequest", site: Site | None, sites: Sequence[Site]) -> frozenset[str]:
    """Returns each `site` of a fault that hits this request: its site's name, and its own lines."""
    of_other_sites = {each.name for each in sites if each != site}
    lines = set(map(str, request.stack)) - of_other_sites
    return frozenset({*lines, site.name} if site else lines)
