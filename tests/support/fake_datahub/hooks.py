"""What the server writes by itself, some time after a change. Each yields (urn, aspect, value)."""

from support.fake_datahub.model import carries, type_of, urn_parts


def pair_siblings(latest, urn, name):
    """A dbt source pairs with its one upstream table, and a table with its one upstream dbt node."""
    if type_of(urn) != "dataset" or name not in ("upstreamLineage", "subTypes"):
        return
    upstreams = [entry["dataset"] for entry in (latest(urn, "upstreamLineage") or {}).get("upstreams", [])]
    if _is_dbt(urn):
        kinds = [kind.lower() for kind in (latest(urn, "subTypes") or {}).get("typeNames", [])]
        if "source" not in kinds or len(upstreams) != 1 or _is_dbt(upstreams[0]):
            return
        dbt, table = urn, upstreams[0]
    else:
        nodes = [upstream for upstream in upstreams if _is_dbt(upstream)]
        if name != "upstreamLineage" or len(nodes) != 1:
            return
        dbt, table = nodes[0], urn
    if latest(dbt, "siblings") is None and latest(table, "siblings") is None:
        yield dbt, "siblings", {"siblings": [table], "primary": True}
        yield table, "siblings", {"siblings": [dbt], "primary": False}


def summarise_incidents(latest, urn, name):
    if name != "incidentInfo":
        return
    info = latest(urn, name)
    details = {"urn": urn, "type": info["type"], "createdAt": info["created"]["time"]}
    side = "activeIncidentDetails" if info["status"]["state"] == "ACTIVE" else "resolvedIncidentDetails"
    for asset in info["entities"]:
        if carries(type_of(asset), "incidentsSummary"):
            before = latest(asset, "incidentsSummary") or {}
            summary = {
                key: [entry for entry in before.get(key, []) if entry["urn"] != urn]
                for key in ("activeIncidentDetails", "resolvedIncidentDetails")
            }
            summary[side].append(details)
            yield asset, "incidentsSummary", summary


def _is_dbt(dataset):
    return urn_parts(dataset)[1][0] == "urn:li:dataPlatform:dbt"


HOOKS = (pair_siblings, summarise_incidents)
