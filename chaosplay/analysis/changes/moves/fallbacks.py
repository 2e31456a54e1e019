"""The moves that bring in a backup, or bring it in sooner."""

from itertools import takewhile

from chaosplay.analysis.changes.drafts import Draft, as_toml, given_keys
from chaosplay.analysis.changes.moves.move import Drafts, move
from chaosplay.analysis.changes.moves.time_limits import deadlines_for_one_of
from chaosplay.analysis.changes.situation import Situation
from chaosplay.core.text import seconds


@move
def fall_back(now: Situation) -> Drafts:
    """When the primary fails, the call has somewhere else to go."""
    used = {layer.backup for layer in now.client.layers}
    for name in now.scenario.backups:
        if name not in used:
            draft = _falling_back_to(name, now)
            yield draft.called(f'Fall back to backup "{name}"')
            if now.retry_after and now.retrying:
                # Those layers never read Retry-After, and would only put the backup off.
                draft = draft.without(*(layer for layer, _ in now.retrying))
                yield draft.called(f'Fall back to backup "{name}", and drop the outer retries')


def add_a_backup(now: Situation) -> Drafts:
    """No client can make this provider answer. The second one is assumed to be up, and as quick and dear."""
    if now.scenario.backups:
        return
    own = given_keys(now.scenario.server)
    alike = {name: own[name] for name in ("delay", "chunks", "chunk_interval", "price") if name in own}
    words = "Add a second provider that stays up, and fall back to it"
    yield Draft(_falling_back_to("spare", now).client, words, (f"backups.spare={as_toml(alike)}",))


def _falling_back_to(backup: str, now: Situation) -> Draft:
    # No error gets past a layer that gives up and says so, so a backup has to come before it.
    gives_up = next((layer for layer in now.client.layers if layer.catches_errors and not layer.backup), None)
    return now.draft.add("fallback", inside=gives_up, to=backup)


@move
def fall_back_on_more_errors(now: Situation) -> Drafts:
    """The backup is asked after errors that the fallback used to let pass."""
    for layer in now.client.layers:
        if layer.catches_only and layer.backup:
            for on, errors in ((None, "any error"), ("transient", "any transient error")):
                yield now.draft.change(layer, on=on).called(
                    f'Fall back to backup "{layer.backup}" on {errors}'
                )


@move
def fall_back_sooner(now: Situation) -> Drafts:
    """Less time goes on a failing primary before the fallback is tried."""
    if not now.fallback:
        return
    # The primary gets a third of the time, which leaves the backup enough for a retry.
    for limit in deadlines_for_one_of(3, now, least=2 * now.healthy().total):
        draft = now.draft.add("deadline", inside=now.fallback, limit=limit)
        yield draft.called(f"Turn to the fallback if the primary takes {seconds(limit)}")


@move
def fall_back_without_retrying(now: Situation) -> Drafts:
    """A fallback starts only after the last retry, so with none beneath it, it starts at the first error."""
    if not now.fallback:
        return
    beneath = takewhile(lambda layer: layer is not now.fallback, now.client.layers)
    draft = now.draft.without(*(layer for layer in beneath if layer.retrying))
    if now.client.effective.retries:
        draft = draft.set(max_retries=0)
    yield draft.called("Turn off the retries beneath the fallback")
