"""Elasticsearch with TLS and passwords: the client, the gateway's credentials, and the least roles."""

import json
import time

import elasticsearch as official
import pytest
import requests

from esltr.cluster.client import Cluster
from esltr.cluster.endpoint import Endpoint
from esltr.core.errors import ClusterError, InputError
from tests.gateway import shop
from tests.gateway.shop import Site, ids
from tests.servers import launch

INTERLEAVED = {"groups": [{"rankers": ["bm25", "ltr1024"]}]}
SEARCHING = {"indices": [{"names": ["shop"], "privileges": ["read"]}]}
ROLES = {
    "site-without-store": SEARCHING,
    "site": {"indices": [{"names": ["shop", ".ltrstore*"], "privileges": ["read"]}]},
    "esltr-local": {
        "cluster": ["monitor"],
        "indices": [{"names": ["shop"], "privileges": ["read", "view_index_metadata", "monitor"]}],
    },
    "esltr": {
        "cluster": ["monitor", "cluster:admin/ltr/*"],
        "indices": [
            {"names": ["shop"], "privileges": ["read", "view_index_metadata", "monitor"]},
            {"names": [".ltrstore*"], "privileges": ["all"]},
        ],
    },
}
"""The least roles, as docs/gateway.md gives them. Each has a user of its name."""


@pytest.fixture(scope="module")
def secured():
    with launch.secured_elasticsearch(ROLES) as server:
        shop.stock(admin_of(server).endpoint, "shop")
        yield server


def admin_of(server):
    return Cluster(Endpoint.with_password(server.url, server.user, server.password, server.ca_file))


def opened_as(user, server, scorer, folder, monkeypatch):
    monkeypatch.setenv("ESLTR_USER", user)
    monkeypatch.setenv("ESLTR_PASSWORD", server.password)
    config = {"experiment": INTERLEAVED, "ca_file": str(server.ca_file), "judgments": "none.csv"}
    project = shop.project(folder, server.url, "shop", scorer, **config)
    (folder / "none.yaml").write_text(json.dumps({"features": {"title": shop.QUERY}}))
    return project


def search_as(user, server, served):
    body = {"query": {"match": {"title": "lamp"}}}
    url, login = f"{served.url}/shop/_search", (user, server.password)
    return ids(requests.post(url, json=body, headers=shop.headers("someone"), auth=login).json())


def test_the_least_roles_are_enough_for_the_local_scorer(secured, tmp_path, monkeypatch):
    project = opened_as("esltr-local", secured, "local", tmp_path, monkeypatch)
    assert project.check().problems == []
    with project.serve(port=0) as served:
        assert search_as("site-without-store", secured, served)
    assert shop.log_lines(project, "search")[0]["fallback"] is None


@pytest.mark.skipif(not launch.plugin_zip("elasticsearch"), reason="this needs the plugin's zip")
def test_a_user_who_cannot_read_the_store_is_found_out_while_the_model_still_works(
    secured, tmp_path, monkeypatch
):
    server, admin = secured, admin_of(secured)
    project = opened_as("esltr", server, "plugin", tmp_path, monkeypatch)
    with project.serve(port=0) as served:
        assert project.check().problems == []
        admin.request("POST", "/_ltr/_clearcache")
        expected = search_as("site", server, served)
        time.sleep(1)
        assert "rights" not in requests.get(f"{served.url}/readyz").json()
        assert search_as("site-without-store", server, served) == expected
        deadline = time.monotonic() + 10
        while "`read` on the indices .ltrstore*" not in requests.get(f"{served.url}/readyz").text:
            assert time.monotonic() < deadline
    assert [line["fallback"] for line in shop.log_lines(project, "search")] == [None, None]
    for user, lacks in (("site-without-store", True), ("site", False)):
        problems = opened_as(user, server, "plugin", tmp_path, monkeypatch).check().problems
        assert any("`read` on the indices .ltrstore*" in problem for problem in problems) == lacks, problems


def test_the_proxy_forwards_the_callers_credentials_and_never_lends_its_own(secured, tmp_path, monkeypatch):
    monkeypatch.setenv("ESLTR_USER", secured.user)
    monkeypatch.setenv("ESLTR_PASSWORD", secured.password)
    project = shop.project(tmp_path, secured.url, "shop", "local", ca_file=str(secured.ca_file))
    with project.serve(port=0) as served:
        url = served.url
        site = Site(url, project, shop.sessions_by_group(project))
        for sessions in site.sessions.values():
            allowed = site.post({}, sessions[0], more=project.cluster.endpoint.headers)
            assert "X-Esltr-Search" in allowed.headers
            refused = site.post({}, sessions[0])
            assert (refused.status_code, "WWW-Authenticate" in refused.headers) == (401, True)
        assert requests.get(url).status_code == 401
        assert len(requests.get(f"{url}/search?q=lamp").json()["hits"]) == 10
        assert site.counted("fallbacks") == 0


class TestTlsAndPassword:
    @pytest.fixture(autouse=True)
    def _signed_in(self, secured, monkeypatch):
        monkeypatch.setenv("ESLTR_USER", secured.user)
        monkeypatch.setenv("ESLTR_PASSWORD", secured.password)
        monkeypatch.setenv("ESLTR_CA_FILE", str(secured.ca_file))

    def ask(self, url):
        return Cluster(Endpoint.from_environment(url)).server

    def test_the_right_ones_are_let_in(self, secured):
        assert self.ask(secured.url).engine == "elasticsearch"

    def test_a_ready_client_brings_its_own_credentials(self, secured, monkeypatch):
        signed_in = {"basic_auth": (secured.user, secured.password), "ca_certs": str(secured.ca_file)}
        client = official.Elasticsearch(secured.url, **signed_in)
        assert Cluster(Endpoint("http://127.0.0.1:1"), client).server.engine == "elasticsearch"

    def test_an_unknown_authority_is_refused(self, secured, monkeypatch):
        monkeypatch.delenv("ESLTR_CA_FILE")
        with pytest.raises(ClusterError, match=r"certificate verify failed.*ESLTR_CA_FILE"):
            self.ask(secured.url)

    def test_another_host_name_is_refused(self, secured):
        with pytest.raises(ClusterError, match="mismatch"):
            self.ask(secured.url.replace("127.0.0.1", "localhost"))

    def test_plain_http_to_a_tls_port_gets_a_hint(self, secured):
        with pytest.raises(ClusterError, match="https://"):
            self.ask(secured.url.replace("https", "http"))

    def test_a_wrong_password_is_not_shown(self, secured, monkeypatch):
        monkeypatch.setenv("ESLTR_PASSWORD", "hunter2hunter2")
        with pytest.raises(ClusterError, match=r"401.*ESLTR_PASSWORD") as raised:
            self.ask(secured.url)
        assert "hunter2" not in str(raised.value)
        assert "Basic" not in repr(Endpoint.from_environment(secured.url))

    def test_a_file_that_is_no_certificate_is_named(self, secured, monkeypatch):
        monkeypatch.setenv("ESLTR_CA_FILE", __file__)
        with pytest.raises(InputError, match=r"test_secured\.py: cannot be used as a CA file"):
            self.ask(secured.url)
