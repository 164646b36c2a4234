"""Watches, messages and the reports site, over a month's worth of what can happen to a study."""

import re
from datetime import date
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
import requests
from selenium.webdriver.common.by import By

from civicflow.flows.notifications import Address
from civicflow.practice.web import Response
from civicflow.report import site as reports_site
from civicflow.storage import deployments, runs
from civicflow.storage.database import open_database
from tests.databases import free_port
from tests.flows.mail import inboxes

STUDY = """
name = "layoffs"
parameters.least = 100
tables.big = { source = "notices", steps = [{ do = "filter", column = "jobs", min = "${least}" }] }
watches.large = { source = "notices", where = "jobs >= ${least}", show = ["company", "jobs"] }
[sources.notices]
kind = "html"
url = "URL/notices"
table = "table"
key = "id"
ignore = "contact"
rate = 200
retries = 0
"""
SCRIPT = "<script>document.title = document.body.innerText = 'it ran'</script>"


@pytest.fixture
def desk(portal, tmp_path, monkeypatch):
    """A site with 20 small notices and a large one, a study that watches it, and where its messages go."""
    rows = {n: (f"Firm {n}", 10 + n) for n in range(20)} | {20: ("Old Mill", 500)}

    def page(_):
        cells = "".join(
            f"<tr><td>n{n}<td>{name}<td>{jobs}<td>Phone {len(portal.log)}" for n, (name, jobs) in rows.items()
        )
        return Response(f"<table><tr><th>id<th>company<th>jobs<th>contact{cells}</table>{SCRIPT}".encode())

    portal.routes["/notices"] = page
    (tmp_path / "study.toml").write_text(STUDY.replace("URL", portal.url))
    with inboxes() as inbox:
        monkeypatch.setenv("CIVICFLOW_NOTIFY", inbox.addresses)
        yield SimpleNamespace(rows=rows, inbox=inbox)


def test_a_new_or_changed_row_is_sent_once_and_a_first_run_or_a_trial_sends_nothing(
    desk, civicflow, tmp_path
):
    inbox = desk.inbox
    assert civicflow("run", "study.toml").status == 0
    (tmp_path / "trial.csv").write_text("id,company,jobs\nt1,Trial Inc,900\n")
    assert civicflow("run", "study.toml", "--input", "notices=trial.csv").status == 0
    assert inbox.posts == inbox.mail == []

    desk.rows |= {21: ("Acme Ltd", 260), 3: ("&lt;!channel> Grown", 12_000), 22: ("Tiny", 5)}
    assert civicflow("run", "study.toml", "--set", "least=1").status == 0
    assert [post["subject"] for post in inbox.posts] == ["civicflow: notices in layoffs has changed"]
    inbox.refusing = True
    assert civicflow("run", "study.toml").status == 0
    assert re.search(
        r"1 message not sent yet.*\n.*2 rows for the watch large.*answered 503", civicflow("status").out
    )
    assert civicflow("notify").status == 1

    inbox.refusing = False
    assert civicflow("run", "study.toml").status == 0
    (alert,) = inbox.said("watch large")
    assert "Acme Ltd, 260 jobs" in alert
    assert "Grown, 12,000 jobs" in alert
    assert not re.search("Phone|n21|Old Mill|Tiny|<!", " ".join(inbox.said("")))
    (_, mail) = inbox.mail
    assert "<!channel> Grown, 12,000 jobs" in mail.get_body(["plain"]).get_content()
    assert mail.get_body(["html"]) is None

    # Each message names a command, and that still gives its own run after later ones.
    commands = [re.search("civicflow ((status|changes) .*)", text)[1] for text in inbox.said("")]
    assert ["Acme Ltd" in civicflow(*command.split()).out for command in commands] == [True, True]
    assert "not sent" not in civicflow("status").out


def test_a_job_that_always_sets_a_parameter_gets_its_messages(desk, civicflow, tmp_path, caplog):
    (tmp_path / "study.toml").write_text(
        (tmp_path / "study.toml").read_text().replace("/notices", "/notices?least=${least}")
    )
    assert civicflow("run", "study.toml", "--set", "least=200").status == 0
    assert desk.inbox.posts == []

    desk.rows |= {21: ("Acme Ltd", 260), 22: ("Middling", 150)}
    assert civicflow("run", "study.toml", "--set", "least=200").status == 0
    (alert,) = desk.inbox.said("watch large")
    assert "Acme Ltd, 260 jobs" in alert
    assert "Middling" not in alert
    assert len(desk.inbox.said("has changed")) == 1
    assert "secret-token" not in caplog.text


def test_a_site_that_is_down_leaves_the_last_good_tables_dated(desk, civicflow, portal, tmp_path):
    assert civicflow("run", "study.toml").status == 0
    tables = tmp_path / "civicflow-out/layoffs/tables"
    good = {file.stem: file.read_bytes() for file in tables.iterdir()}
    private = [*tables.iterdir(), tables.parent / "report.html", tables.parent / "results.json"]
    assert {file.stat().st_mode & 0o077 for file in private} == {0}
    page, portal.routes["/notices"] = portal.routes["/notices"], lambda _: Response(b"gone", status=404)
    for _ in range(2):
        assert civicflow("run", "study.toml").status == 1
        assert {file.name: file.read_bytes() for file in tables.iterdir()} == {
            f"{name}.as-of-{date.today()}.csv": content for name, content in good.items()
        }
    assert f"is kept as tables/big.as-of-{date.today()}.csv" in (tables.parent / "report.html").read_text()
    portal.routes["/notices"] = page
    assert civicflow("run", "study.toml").status == 0
    assert {file.stem for file in tables.iterdir()} == good.keys()
    assert "civicflow status 2" in desk.inbox.said("run 2 of layoffs did not finish")[0]
    assert "404" in civicflow("status", 2).out


def test_the_site_leads_from_an_alert_to_the_record_and_its_page(
    desk, civicflow, reader, tmp_path, monkeypatch
):
    monkeypatch.setattr(reports_site, "ON_A_PAGE", 2)
    db, port = open_database(), free_port()
    url = f"http://127.0.0.1:{port}"
    assert civicflow("run", "study.toml").status == 0
    with db.begin() as connection:
        deployments.put(connection, "layoffs", runs.get(db, 1).snapshot, url)
    desk.rows[3] = ("&lt;b>Acme &amp; Sons", 260)
    assert civicflow("run", "study.toml").status == 0
    written = {file.name: file.read_bytes() for file in (tmp_path / "civicflow-out/layoffs/tables").iterdir()}
    (tmp_path / "trial.csv").write_text("id,company,jobs\nt1,Trial Inc,900\n")
    assert civicflow("run", "study.toml", "--input", "notices=trial.csv").status == 0

    with reports_site.serving_reports(db, "127.0.0.1", port, "me:secret"), requests.Session() as session:
        session.auth = ("me", "secret")
        assert sorted(written) == ["big.csv", "large.csv", "notices.csv"]
        for name, content in written.items():
            assert session.get(f"{url}/studies/layoffs/tables/{name}").content == content
        assert b"Trial Inc" in session.get(f"{url}/runs/3/tables/notices.csv").content
        assert b"Firm 3," in session.get(f"{url}/runs/1/tables/notices.csv").content
        (entry,) = ElementTree.fromstring(session.get(f"{url}/studies/layoffs/feed.atom").content).findall(
            "{*}entry"
        )
        assert entry.findtext("{*}title") == "<b>Acme & Sons, 260 jobs"
        assert entry.find("{*}link").get("href") in desk.inbox.said("watch large")[0]

        def text():
            return reader.find_element(By.TAG_NAME, "body").text

        reader.execute_cdp_cmd("Network.enable", {})
        reader.execute_cdp_cmd(
            "Network.setExtraHTTPHeaders", {"headers": {"Authorization": "Basic bWU6c2VjcmV0"}}
        )
        reader.get(url)
        assert re.search(r"3 layoffs .* notices=trial.csv \(a trial\) report\n2 layoffs .* 1 changed", text())
        reader.find_element(By.LINK_TEXT, "Next page").click()
        assert re.search(r"\n1 layoffs .* done report", text())
        reader.find_element(By.LINK_TEXT, "notices").click()
        reader.find_element(By.NAME, "q").send_keys("sons ACME\n")
        reader.find_element(By.XPATH, "//output[starts-with(., '1 of 21')]")
        reader.find_element(By.LINK_TEXT, "history").click()
        history = text()
        assert re.search(r"(?s)<b>Acme & Sons.*260.*Firm 3.*13", history)
        reader.get(entry.find("{*}link").get("href"))
        assert "<b>Acme & Sons" in text()
        reader.find_element(By.PARTIAL_LINK_TEXT, "Archived page").click()
        reader.get(reader.find_element(By.TAG_NAME, "iframe").get_attribute("src"))
        assert "Acme & Sons 260" in text()


def test_notify_tries_each_address(desk, civicflow):
    assert civicflow("notify", "--test").status == 0
    assert (len(desk.inbox.posts), desk.inbox.mail[0]["Subject"]) == (1, "civicflow: a test")
    desk.inbox.refusing = True
    called = civicflow("notify", "--test")
    assert (called.status, "answered 503" in called.err, "secret-token" in called.err) == (1, True, False)


@pytest.mark.parametrize(
    ("address", "takes", "holds"),
    [  # The fields of a message, from each service's reference.
        ("https://chat.googleapis.com/v1/spaces/A/messages?key=k&token=t", {"text", "thread"}, "text"),
        (
            "https://discord.com/api/webhooks/12345/abcde",
            {"content", "tts", "wait", "avatar_url", "allowed_mentions"},
            "content",
        ),
    ],
)
def test_a_chat_service_gets_its_own_format(desk, monkeypatch, address, takes, holds):
    send = requests.Session.request
    monkeypatch.setattr(
        requests.Session, "request", lambda own, method, url, **how: send(own, method, desk.inbox.hook, **how)
    )
    assert Address(address).send("Subject", "Acme @everyone") is None
    (post,) = desk.inbox.posts
    assert post.keys() <= takes
    assert "Acme" in post[holds]
    assert "@everyone" not in post[holds]
