"""A caller's workspaces are read to the list's end, or not at all."""

import pytest

from support.recorder import Recorder, Reply
from support.vendor import ALICE
from support.workspaces import WORKSPACES

PAGES = [["a", "b"], ["c", "d"], ["e"]]


def link(following):
    return {"Link": f'</workspaces?page={following}>; rel="next"'} if following else {}


STYLES = {
    "Link": lambda items, n: Reply(items, headers=link(n)),
    "next URL": lambda items, n: Reply({"results": items, "next": n and f"/workspaces?page={n}"}),
    "cursor": lambda items, n: Reply({"data": items, "meta": {"next_cursor": n and str(n)}}),
    "bare cursor": lambda items, n: Reply({"data": items, "cursor": str(n or 3)}),
    "page token": lambda items, n: Reply({"spaces": items} | ({"nextPageToken": n} if n else {})),
    "X-Next-Page": lambda items, n: Reply(items, headers={"X-Next-Page": n or ""}),
    "total header": lambda items, n: Reply(items, headers={"X-Total-Count": 5}),
    "total": lambda items, n: Reply({"items": items, "total_count": 5}),
    "has_more": lambda items, n: Reply({"data": items, "has_more": bool(n)}),
    "page count": lambda items, n: Reply({"data": items, "total_pages": 3}),
    "full page": lambda items, n: Reply({"data": items, "per_page": 2}),
}


def paged(style):
    def reply(request):
        number = int(request.query[-1][1]) if request.query else 1
        items = [{"id": each} for each in PAGES[number - 1]]
        return style(items, number + 1 if number < len(PAGES) else None)

    return reply


def ids(site):
    return [each["id"] for each in site.client(ALICE).call("list_workspaces").data]


@pytest.mark.parametrize("style", STYLES.values(), ids=STYLES)
def test_every_page_is_read(deploy, vendor, style):
    vendor.replies["/workspaces"] = paged(style)
    assert ids(deploy()) == [*"abcde"]


def test_a_link_to_another_origin_gets_no_request(deploy, vendor):
    with Recorder() as other:

        def style(items, following):
            target = f'<{other.url}/workspaces?page={following}>; rel="next"'
            return Reply(items, headers={"Link": target} if following else {})

        vendor.replies["/workspaces"] = paged(style)
        assert ids(deploy()) == [*"abcde"]
    assert other.requests == []


def endless(request):
    number = int(dict(request.query).get("page", 1))
    return Reply([{"id": number}], headers=link(number + 1))


@pytest.mark.parametrize(
    "reply",
    [
        Reply({"data": [{"id": "a"}], "has_more": True}),
        Reply([{"id": "a"}], headers={"Link": '</logout>; rel="next"'}),
        lambda request: Reply({}, 403) if request.query else Reply([{"id": "a"}], 200, link(2)),
        lambda request: Reply([] if request.query else [{"id": "a"}], 200, {"X-Total-Count": 2}),
        endless,
        Reply([{"key": "a"}]),
        Reply({}, 403, {"Retry-After": "1"}),
    ],
    ids=["no way on", "elsewhere", "later 403", "too few", "endless", "no id", "throttled"],
)
def test_a_part_is_never_taken_for_the_whole(deploy, vendor, upstream, reply):
    vendor.replies["/workspaces"] = reply
    assert deploy().status(ALICE) == 503
    assert {request.path for request in upstream.requests} == {"/me", "/workspaces"}


def test_a_403_means_none(deploy, vendor):
    vendor.replies["/workspaces"] = Reply({}, 403)
    site = deploy()
    assert ids(site) == []
    assert site.client(ALICE).call("listNotes").problem["code"] == "forbidden"


def test_the_list_is_read_once_while_it_is_cached(deploy, upstream):
    alice = deploy(auth={"workspaces": WORKSPACES | {"seconds": 3600}}).client(ALICE)
    for workspace in ("north", "south"):
        assert alice.call("listNotes", workspace=workspace).data
    assert [request.path for request in upstream.requests].count("/workspaces") == 1
