import threading

from scripted import Scripted, plain_team
from serving import eventually, serving


def test_a_full_backlog_is_refused_for_that_key_alone_and_until_it_shrinks():
    free = threading.Event()
    with serving(plain_team(Scripted(lambda request, n: free.wait(60) and 4)), max_backlog=2) as served:
        shop, other = (served.client("application", name) for name in ("shop", "other"))

        def submit(client, key):
            return client.post("/api/questions", json={"question": key, "idempotency_key": key})

        assert [submit(shop, key).status_code for key in "abca"] == [202, 202, 429, 202]
        chat = {"model": "m", "messages": [{"role": "user", "content": "d"}]}
        refused = shop.post("/v1/chat/completions", json=chat)
        assert (refused.json()["error"]["type"], refused.headers["Retry-After"]) == ("rate_limit_error", "10")
        assert submit(other, "a").status_code == 202
        free.set()
        eventually(lambda: submit(shop, "c").is_success)
