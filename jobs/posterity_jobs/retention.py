"""Removing a model's old versions and uploads, with their files."""

from collections.abc import Iterable

from posterity_jobs.records import Definition
from posterity_jobs.registry import Registry, predecessor

_AT_ONCE = 200


def prune(registry: Registry, name: str, waiting: Iterable[Definition] = ()) -> None:
    """Keep the newest of each, and whatever has an alias, a rollback or a refit needs."""
    store, client, kept = registry.store, registry.store.client, registry.kept_versions
    versions = registry.versions(name)
    previous = predecessor(versions)
    for one in versions[kept:]:
        if not one.aliases and one != previous:
            client.delete_model_version(name, str(one.version))
            if not registry.uses(one.run_id):
                store.discard_files(one.run_id)
    uploads = store.latest_runs("upload", name, kept + _AT_ONCE)
    definitions = [registry.definition(name), *waiting]
    needed = {upload for one in definitions for upload in (one.upload, one.members_upload)}
    for run_id in {run.info.run_id for run in uploads[kept:]} - needed:
        store.discard_files(run_id)
        client.delete_run(run_id)
