from datetime import datetime

import pytest

from civicflow.errors import CivicflowError
from tests.scrapers.portals import RESOURCE, SERVICE, arcgis, ckan

ARCGIS, CKAN = 'kind = "arcgis"\n', 'kind = "ckan"\n'


@pytest.mark.parametrize(
    "path",
    [
        f"{SERVICE}/3",
        SERVICE,
        f"{SERVICE}/3/query?where=1%3D1&outFields=*&f=geojson",
        "/datasets/city::permits/explore",
        "/home/item.html?id=abc",
    ],
)
def test_any_address_of_an_arcgis_layer_gives_all_its_rows_with_their_types(gather, server, path):
    arcgis(server)
    result = gather(server.url + path, ARCGIS)
    assert result.column("FID") == list(range(1, 26))
    assert result.rows[0] == {
        **{"FID": 1, "zip": "00001", "issued": datetime(2024, 7, 1, 12), "fee": 1.0},
        **{"use": 1, "use_label": "Shop", "longitude": -87.5, "latitude": 41.5},
    }


def test_a_layer_that_ignores_the_offset_is_read_by_its_ids(gather, server):
    arcgis(server, pages=False)
    assert gather(f"{server.url}{SERVICE}/3", ARCGIS).column("FID") == list(range(1, 26))


def test_the_condition_in_a_layers_address_holds(gather, server):
    arcgis(server)
    assert gather(f"{server.url}{SERVICE}/3/query?where=fee>12", ARCGIS).column("FID") == list(range(13, 26))


@pytest.mark.parametrize(("summer_time", "hour"), [(True, 7), (False, 6)])
def test_a_layers_times_are_those_of_its_own_zone(gather, server, summer_time, hour):
    zone = {"timeZone": "Central Standard Time", "respectsDaylightSaving": summer_time}
    arcgis(server, 2, dateFieldsTimeReference=zone)
    assert gather(f"{server.url}{SERVICE}/3", ARCGIS).column("issued")[0] == datetime(2024, 7, 1, hour)


def test_a_portal_that_sends_fewer_rows_than_it_counts_fails_the_run(gather, server):
    arcgis(server, withheld=[7])
    ckan(server, claimed=30)
    with pytest.raises(CivicflowError, match="25"):
        gather(f"{server.url}{SERVICE}/3", ARCGIS)
    with pytest.raises(CivicflowError, match="30"):
        gather(f"{server.url}/dataset/permits", CKAN)


def test_a_service_with_several_layers_and_an_error_sent_as_success_are_named(gather, server):
    arcgis(server)
    server.pages[SERVICE] = {"layers": [{"id": 0, "name": "Wards"}, {"id": 3, "name": "Permits"}]}
    with pytest.raises(CivicflowError, match=r"0 \(Wards\), 3 \(Permits\)"):
        gather(server.url + SERVICE, ARCGIS)
    server.pages[f"{SERVICE}/3/query"] = {"error": {"code": 499, "message": "Token Required"}}
    with pytest.raises(CivicflowError, match="needs a token"):
        gather(f"{server.url}{SERVICE}/3", ARCGIS)


@pytest.mark.parametrize(
    "path",
    [
        "/dataset/permits",
        f"/dataset/permits/resource/{RESOURCE}",
        f"/datastore/dump/{RESOURCE}",
        f"/api/3/action/datastore_search?resource_id={RESOURCE}&limit=5",
    ],
)
def test_any_address_of_a_ckan_resource_gives_all_its_rows_with_their_types(gather, server, path):
    rows = ckan(server)
    result = gather(server.url + path, CKAN)
    assert result.column("zip") == [row["zip"] for row in rows]
    assert result.rows[0] == {"zip": "00001", "fee": 1.5, "issued": datetime(2024, 7, 1, 12)}


def test_where_robots_txt_forbids_ckans_api_its_download_is_read_with_the_same_filters(gather, server):
    ckan(server)
    server.pages["/robots.txt"] = "User-agent: *\nDisallow: /api/"
    result = gather(f"{server.url}/dataset/permits/resource/{RESOURCE}", CKAN + 'filters.zip = "00002"')
    assert result.column("fee") == [2.5] and not any("/api/" in target for target in server.targets())


def test_a_ckan_resource_that_is_only_a_file_is_said_to_be(gather, server):
    ckan(server)
    with pytest.raises(CivicflowError, match=r'kind = "file" with url = ".*/notes\.csv"'):
        gather(f"{server.url}/dataset/permits/resource/notes", CKAN)


def test_socratas_types_come_from_its_metadata_where_the_headers_are_left_out(gather, server):
    rows = [{"zip": "60601", "sum": "1.234", "at": "2018-01-02T03:00:00.000"}]
    kinds = {"zip": "text", "sum": "number", "at": "calendar_date", "never": "text"}
    server.pages |= {
        "/resource/abcd-1234.json": lambda asked: rows[int(asked.query["$offset"]) :],
        "/api/views/abcd-1234.json": {
            "columns": [{"fieldName": n, "dataTypeName": k} for n, k in kinds.items()]
        },
    }
    assert gather(f"{server.url}/d/abcd-1234", 'kind = "socrata"').rows == [
        {"zip": "60601", "sum": 1.234, "at": datetime(2018, 1, 2, 3), "never": None}
    ]
