"""Loopback stand-ins for ArcGIS and CKAN, which answer as their documentation says. Rows are generated."""

import json

from tests.scrapers.scripted import Answer

SERVICE = "/arcgis/rest/services/Permits/FeatureServer"
RESOURCE = "0b1c2d3e-0000-4000-8000-123456789abc"
FIELDS = [
    {"name": "FID", "type": "esriFieldTypeOID"},
    {"name": "zip", "type": "esriFieldTypeString"},
    {"name": "issued", "type": "esriFieldTypeDate"},
    {"name": "fee", "type": "esriFieldTypeDouble"},
    {"name": "use", "type": "esriFieldTypeInteger", "domain": {"codedValues": [{"code": 1, "name": "Shop"}]}},
]
NOON = 1_719_835_200_000  # 2024-07-01 12:00 UTC.


def arcgis(server, count=25, *, pages=True, withheld=(), **about):
    """`pages` is false for a server that ignores the offset. `withheld` are ids that it counts but keeps."""
    rows = [{"FID": n, "zip": f"{n:05}", "issued": NOON, "fee": n, "use": 1} for n in range(1, count + 1)]

    def query(asked):
        given = asked.query
        chosen = [
            row for row in rows if given["where"] == "1=1" or row["fee"] > int(given["where"].split(">")[1])
        ]
        if "returnCountOnly" in given:
            return {"count": len(chosen)}
        if "returnIdsOnly" in given:
            return {"objectIdFieldName": "FID", "objectIds": [row["FID"] for row in chosen]}
        ids = given.get("objectIds")
        chosen = [
            r for r in chosen if r["FID"] not in withheld and (not ids or str(r["FID"]) in ids.split(","))
        ]
        rest = chosen[int(given.get("resultOffset", 0)) * pages :]
        features = [{"attributes": row, "geometry": {"x": -87.5, "y": 41.5}} for row in rest[:10]]
        return {"features": features, "exceededTransferLimit": len(rest) > 10}

    legend = "<html><ul>" + "".join(f"<li><b>Value:</b> {n} <b>Label:</b> class {n}" for n in range(9))
    layer = {"name": "Permits", "geometryType": "esriGeometryPoint", "maxRecordCount": 10, "fields": FIELDS}
    server.pages |= {
        SERVICE: {"layers": [{"id": 3, "name": "Permits"}]},
        f"{SERVICE}/3": lambda asked: layer | about if asked.query.get("f") == "json" else legend,
        f"{SERVICE}/3/query": query,
        "/api/v3/datasets": {"data": [{"attributes": {"url": f"{server.url}{SERVICE}/3"}}]},
        "/sharing/rest/content/items/abc": {"url": server.url + SERVICE},
    }
    return rows


def ckan(server, count=25, *, claimed=None):
    types = {"_id": "int", "zip": "text", "fee": "numeric", "issued": "timestamp"}
    fields = [{"id": name, "type": kind} for name, kind in types.items()]
    rows = [
        {"_id": n, "zip": f"{n:05}", "fee": f"{n}.5", "issued": "2024-07-01T12:00:00"}
        for n in range(1, count + 1)
    ]

    def chosen(asked):
        filters = json.loads(asked.query.get("filters", "{}"))
        return [row for row in rows if all(row[name] in values for name, values in filters.items())]

    def search(asked):
        if asked.query["resource_id"] != RESOURCE:
            return Answer('{"success": false}', 404)
        found, start = chosen(asked), int(asked.query.get("offset", 0))
        result = {"fields": fields, "records": found[start : start + 10], "total": claimed or len(found)}
        return {"success": True, "result": result}

    notes = {"id": "notes", "name": "Notes", "url": f"{server.url}/notes.csv", "datastore_active": False}
    resources = [notes, {"id": RESOURCE, "name": "Permits", "datastore_active": True}]
    server.pages |= {
        "/api/3/action/datastore_search": search,
        "/api/3/action/package_show": {"success": True, "result": {"resources": resources}},
        "/api/3/action/resource_show": {"success": True, "result": notes},
        "/notes.csv": Answer("note,year\nfirst,2020\nsecond,2021\n", headers={"Content-Type": "text/csv"}),
        f"/datastore/dump/{RESOURCE}": lambda asked: {
            "fields": fields,
            "records": [list(row.values()) for row in chosen(asked)],
        },
    }
    return rows
