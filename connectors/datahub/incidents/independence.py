"""Keeps a write that fails from holding up those that do not depend on it."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from rootcase.connectors.datahub.changes import create_once
from rootcase.connectors.datahub.protocol import A, Catalog, Refused
from rootcase.errors import TransientError, UserError


def attempt_all(*writes: Callable[[], None]) -> None:
    """Try each, then raise the first failure. A server that asks for a pause gets it at once."""
    failures = []
    for write in writes:
        try:
            write()
        except (UserError, TransientError) as error:
            if isinstance(error, TransientError) and error.retry_after:
                raise
            failures.append(error)
    if failures:
        raise failures[0]


def on_each(assets: Sequence[str], write: Callable[[Sequence[str]], None]) -> None:
    """Write to all at once. A server refuses a whole batch for one asset, so a refused one is halved."""
    try:
        write(assets)
        return
    except Refused:
        if len(assets) < 2:
            raise
    half = len(assets) // 2
    attempt_all(partial(on_each, assets[:half], write), partial(on_each, assets[half:], write))


def define(catalog: Catalog, definitions: Mapping[str, A]) -> None:
    """Create those that are missing. A server asks for the right to create even one that exists."""
    kinds = {type(each) for each in definitions.values()}
    stored = {urn for kind in kinds for urn in catalog.read(definitions, kind)}
    catalog.emit([create_once(urn, each) for urn, each in definitions.items() if urn not in stored])
