import json
import re
from pathlib import Path

import pytest
from advice_shop import LAPTOPS, playing
from serving import serving

from handraise import InputError, Team


def advise(client, **fields):
    return client.post("/advice", data={"wish": "a laptop"} | fields, follow_redirects=True)


def marks(page):
    return re.findall(r'<div class="breaks">([^<]+)</div><span class="badge \w+">([^<]+)', page.text)


@pytest.fixture
def shop():
    Path("laptops.json").write_text(json.dumps(LAPTOPS))
    with serving(Team("none", encoder="none"), catalog="laptops.json") as served:
        yield served


def test_constraints_are_marked_and_a_rejections_reason_shapes_the_next(shop):
    client, wanted = (
        shop.client("application"),
        {"require": "weight > 1.2", "prefer": "blue\r\nbrand = Apple"},
    )
    page = advise(client, catalogue="served", **wanted)
    assert marks(page) == [("weight &gt; 1.2", "met"), ("blue", "met"), ("brand = Apple", "not met")]
    rejection = {"decision": "reject", "reason": "touchscreen = no"}
    second = client.post(f"{page.url}/decision", data=rejection, follow_redirects=True)
    assert ">Brick</p>" in second.text and ("touchscreen = no", "met") in marks(second)
    assert second.url.path in client.get(page.url).text
    accepted = client.post(f"{second.url}/decision", data={"decision": "accept"}, follow_redirects=True)
    assert "You accepted this" in accepted.text and "Reject and" not in accepted.text


def test_the_shown_confidence_is_never_a_number(shop):
    page = advise(shop.client(), catalogue="served", require="price.new < 500")
    advice = shop.team.advice(page.url.path.split("/")[-1])
    strength = re.search(r'id="strength">(.*?)</small>', page.text, re.S)[1]
    assert "not a probability" in strength and not re.search(r"\d|%", strength)
    assert re.findall(r"<dd>(\d+%)", page.text) == [f"{advice.confidence:.0%}", f"{advice.acceptance:.0%}"]


def test_an_impossible_or_misspelt_request_says_so(shop):
    impossible = advise(shop.client(), catalogue="served", require="price.new < 5")
    assert "Nothing fits" in impossible.text and "Accept" not in impossible.text
    misspelt = advise(shop.client(), catalogue="served", require="wieght < 2")
    assert misspelt.status_code == 400 and "wieght &lt; 2</textarea>" in misspelt.text


def test_an_uploaded_catalogue_and_its_advice_are_the_callers_own(shop):
    own, other = shop.client("application", "own"), shop.client("application", "other")
    file = {"file": ("teas.csv", "name,price\nSencha,5\nAssam,3\n")}
    id = own.post("/advice/catalogues", files=file).headers["location"].partition("=")[2]
    page = advise(own, wish="a tea", catalogue=id, require="price < 4")
    assert ">Assam</p>" in page.text and "Assam" in own.get("/advice").text
    assert not re.search("Assam|teas", other.get("/advice").text)
    for path in (f"{page.url}/decision", f"/advice/catalogues/{id}/remove"):
        assert other.post(path, data={"decision": "accept"}).status_code == 404
    assert other.get(page.url).status_code == 404
    for name in (id, "laptops.json"):
        assert "you have no catalogue" in advise(other, catalogue=name).text
    own.post(f"/advice/catalogues/{id}/remove")
    assert "teas" not in own.get("/advice").text and not list(Path(".handraise").rglob("teas.csv"))


def upload(client, content):
    return (
        client.post("/advice/catalogues", files={"file": ("teas.csv", content)})
        .headers["location"]
        .partition("=")[2]
    )


def test_two_uploads_of_one_name_are_told_apart(shop):
    client = shop.client("application")
    first, second = (upload(client, f"name,price\n{name},5\n") for name in ("Sencha", "Assam"))
    labels = dict(re.findall(r'<option value="(\w+)"[^>]*>([^<]+)', client.get("/advice").text))
    assert (labels[first], labels[second]) == ("teas.csv", "teas.csv (2)")


def test_a_rejection_outlasts_its_catalogue_and_no_path_is_shown(shop):
    client = shop.client("application")
    page = advise(client, wish="a tea", catalogue=(id := upload(client, "name,price\nSencha,5\nAssam,3\n")))
    client.post(f"/advice/catalogues/{id}/remove")
    refused = client.post(f"{page.url}/decision", data={"decision": "reject", "reason": "too bitter"})
    assert refused.status_code == 400 and "teas.csv of this advice has been removed" in refused.text
    assert ".handraise" not in refused.text and "You rejected this: “too bitter”" in client.get(page.url).text


def test_the_history_goes_back_to_the_first_request(shop):
    client = shop.client("application")
    for number in range(12):
        advise(client, catalogue="served", wish=f"weight > {number}")
    latest, earlier = (client.get("/advice", params={"page": number}).text for number in (1, 2))
    assert "/advice?page=2" in latest and "/advice?page=3" not in earlier
    assert re.findall(r"weight &gt; (\d+)", latest + earlier) == [str(n) for n in reversed(range(12))]


def test_a_faulty_edit_or_answer_comes_back_as_it_was_typed(shop):
    page = advise(client := shop.client(), catalogue="served", wish="not a Dell")
    edited = client.post(
        f"{page.url}/revision", data={"condition": ["wieght < 2", ""], "need": ["prefer", "require"]}
    )
    answered = client.post(f"{page.url}/clarification", data={"answer": "wieght < 2"})
    for refused in edited, answered:
        assert refused.status_code == 400 and "did you mean" in refused.text
        assert 'value="wieght &lt; 2"' in refused.text


def test_advice_that_waits_shows_the_experts_answer():
    team = Team(playing("A guess", lambda prompt: "Yes" if "Kyoto" in prompt else "No"), encoder="none")
    with serving(team) as served:
        page = advise(client := served.client(), wish="Where to go?")
        assert "Waiting for a person" in page.text
        team.inbox.answer(team.inbox.list()[0], "Kyoto")
        assert "Kyoto" in (page := client.get(page.url).text) and "not verified" in page


def test_a_missing_catalogue_stops_the_start():
    with pytest.raises(InputError, match=r"none\.csv"), serving(Team("none"), catalog="none.csv"):
        pass
