"""Each common way to page, as a mock that behaves like the APIs that use it."""

from base64 import b64decode, b64encode
from dataclasses import dataclass, field

import pytest

from support.operations import document, pages, parameter, server_for
from support.recorder import Reply
from transom.testing import Client

ITEMS = [{"id": f"it_{number}", "note": "x" * 200} for number in range(23)]
SIZE = 10
INTEGER, STRING = {"type": "integer"}, {"type": "string"}
PUBLIC = "https://api.public.example"


@dataclass
class Style:
    answer: object
    """Takes the query and the body's fields, and returns a body or a `Reply`."""
    parameters: dict = field(default_factory=dict)
    items: tuple = ()
    setting: dict | None = None
    total: bool = False
    requests: int = 3
    """Three pages. A counted style adds those that prove its ends, and that it has not moved."""


def window(start):
    """The items from `start`, and where the next page starts, if there is one."""
    start = int(start)
    return ITEMS[start : start + SIZE], start + SIZE if start + SIZE < len(ITEMS) else None


def numbered(query, name="page", first=1):
    number = int(query.get(name, first))
    items, following = window((number - first) * SIZE)
    return items, number, following and number + 1


def opaque(query, name):
    """Tokens with the characters that a careless client breaks."""
    items, following = window(b64decode(query[name]).split()[-1] if name in query else 0)
    return items, following and b64encode(b"\xff\xfb\xef %d" % following).decode() + "\n"


def link_header(query):
    items, _, following = numbered(query)
    links = [f'<{PUBLIC}/gateway/items?state=a,b&page={following}>; rel="next"'] * bool(following)
    return Reply(items, headers={"Link": ", ".join(['</items?page=1>; rel="first"', *links])})


def next_page_header(query):
    items, following = window(query.get("_token", 0))
    headers = {"Next-Page": f"{PUBLIC}/v1/items?state=a%2Cb&_token={following}"}
    return Reply({"data": items}, headers=headers if following else {})


def gitlab(query):
    items, _, following = numbered(query)
    return Reply(items, headers={"X-Next-Page": following or "", "X-Total": len(ITEMS)})


def slack(query):
    items, token = opaque(query, "cursor")
    return {"ok": True, "channels": items, "response_metadata": {"next_cursor": token or ""}}


def django(query):
    items, _, following = numbered(query)
    url = following and f"{PUBLIC}/v1/items?page={following}&state=a%2Cb"
    return {"count": len(ITEMS), "next": url, "previous": None, "results": items}


def google(query):
    items, token = opaque(query, "pageToken")
    return {"kind": "list", "files": items} | ({"nextPageToken": token} if token else {})


def stripe(query):
    items, following = window(int(query.get("starting_after", "it_-1")[3:]) + 1)
    return {"object": "list", "data": items, "has_more": bool(following), "url": "/v1/items"}


def stripe_search(query):
    items, token = opaque(query, "page")
    return {"data": items, "has_more": bool(token), "next_page": token}


def odata(query):
    items, following = window(query.get("$skiptoken", 0))
    link = {"@odata.nextLink": f"{PUBLIC}/v1/items?state=a,b&$skiptoken={following}"}
    return {"@odata.context": "items", "value": items} | (link if following else {})


def hal(query):
    items, following = window(query.get("from", 0))
    links = {"next": {"href": f"/v1/items?state=a,b&from={following}"}} if following else {}
    return {"_embedded": {"things": items}, "_links": links}


def relay(query):
    items, following = window(query.get("after", 0))
    return {
        "nodes": items,
        "pageInfo": {"endCursor": str(following), "hasNextPage": bool(following)},
    }


def spring(query):
    items, number, following = numbered(query, first=0)
    return {"content": items, "number": number, "last": not following, "totalElements": len(ITEMS)}


def page_count(query):
    items, number, _ = numbered(query)
    return {"things": items, "paging": {"count": SIZE, "page": number, "pages": 3}}


def page_with_total(query):
    return Reply(numbered(query)[0], headers={"X-Total-Count": len(ITEMS)})


def clamped_page(query):
    return numbered({"page": min(3, int(query.get("page", 1)))})[0]


def page_zero_means_one(query):
    return numbered({"page": max(1, int(query.get("page", 0)))})[0]


def scim(query):
    start = int(query.get("startIndex", 1))
    return {
        "schemas": ["s"],
        "totalResults": 23,
        "startIndex": start,
        "Resources": window(start - 1)[0],
    }


def airtable(query):
    items, token = opaque(query, "offset")
    return {"records": items} | ({"offset": token} if token else {})


def intercom(query):
    items, token = opaque(query, "starting_after")
    onward = {"next": {"page": 2, "starting_after": token}} if token else {}
    return {"type": "list", "data": items, "pages": {"type": "pages", **onward}}


def bitbucket(query):
    items, following = window(query.get("start", 0))
    return {"values": items, "isLastPage": not following, "nextPageStart": following}


def cloudflare(query):
    items, number, _ = numbered(query)
    info = {"page": number, "total_pages": 3, "total_count": len(ITEMS)}
    return {"errors": [], "messages": [], "result": items, "result_info": info}


def sentry(query):
    start = int(query.get("cursor", 0))
    items, following = window(start)
    link = (
        f'<?state=a,b&cursor={start + SIZE}>; rel="next"; results="{str(bool(following)).lower()}"'
    )
    return Reply(items, headers={"Link": link})


def minus_one(query):
    items, _, following = numbered(query)
    return {"things": items, "next_page": following or -1}


def unusual(query):
    items, token = opaque(query, "resume")
    return {"out": {"found": items}, "extra": ITEMS[:1], "state": {"bookmark": token}}


def unusual_last_id(query):
    return window(int(query.get("above", "it_-1")[3:]) + 1)[0]


PAGE = {"page": INTEGER, "limit": INTEGER}
OFFSET = {"offset": INTEGER, "limit": INTEGER}
STYLES = {
    "Link": Style(link_header, requests=4),
    "Next-Page": Style(next_page_header, items=("data",)),
    "X-Next-Page": Style(gitlab, PAGE, total=True),
    "Slack": Style(slack, {"cursor": STRING}, ("channels",)),
    "Django REST framework": Style(django, items=("results",), total=True),
    "Google": Style(google, {"pageToken": STRING}, ("files",)),
    "Stripe": Style(stripe, {"starting_after": STRING, "ending_before": STRING}, ("data",)),
    "Stripe search": Style(stripe_search, {"page": STRING}, ("data",)),
    "OData": Style(odata, items=("value",)),
    "HAL": Style(hal, items=("_embedded", "things"), requests=4),
    "Relay": Style(relay, {"after": STRING}, ("nodes",)),
    "Airtable": Style(airtable, {"offset": STRING, "pageSize": INTEGER}, ("records",)),
    "Intercom": Style(intercom, {"starting_after": STRING}, ("data",)),
    "Bitbucket": Style(bitbucket, {"start": INTEGER}, ("values",), requests=4),
    "Cloudflare": Style(cloudflare, PAGE, ("result",), total=True, requests=4),
    "Sentry": Style(sentry),
    "next page -1": Style(minus_one, PAGE, ("things",), requests=4),
    "page in an object": Style(
        spring, {"pageable": {"type": "object", "properties": PAGE}}, ("content",), total=True
    ),
    "page alone": Style(lambda query: numbered(query)[0], PAGE, requests=8),
    "page and total": Style(page_with_total, PAGE, total=True, requests=5),
    "page and page count": Style(page_count, PAGE, ("things",), requests=6),
    "page from 0, as the answer says": Style(spring, PAGE, ("content",), total=True),
    "page from 0, as the document says": Style(
        lambda query: numbered(query, first=0)[0], {"page": INTEGER | {"default": 0}}, requests=6
    ),
    "page 0 that means 1": Style(
        page_zero_means_one, {"page": INTEGER | {"minimum": 0}}, requests=7
    ),
    "offset alone": Style(lambda query: window(query.get("offset", 0))[0], OFFSET, requests=6),
    "offset and total": Style(
        lambda query: {"total": len(ITEMS), "rows": window(query.get("offset", 0))[0]},
        OFFSET,
        ("rows",),
        total=True,
        requests=4,
    ),
    "offset from 1": Style(scim, {"startIndex": INTEGER}, ("Resources",), total=True, requests=4),
    "set cursor": Style(
        unusual,
        items=("out", "found"),
        setting={"items": "/out/found", "next": "/state/bookmark", "parameter": "resume"},
    ),
    "set last id": Style(
        unusual_last_id, setting={"next": "/-1/id", "parameter": "above"}, requests=4
    ),
    "set page": Style(
        lambda query: numbered(query, "p")[0], setting={"parameter": "p"}, requests=8
    ),
    "set first page": Style(
        lambda query: numbered(query, "p", 0)[0], setting={"parameter": "p", "first": 0}, requests=6
    ),
}


def walk(upstream, style, result_bytes=65536, **arguments):
    def reply(received):
        assert (received.path, dict(received.query)["state"]) == ("/v1/items", "a,b")
        answer = style.answer(dict(received.query))
        return answer if isinstance(answer, Reply) else Reply(answer)

    upstream.reply = reply
    declared = style.parameters | {"state": STRING}
    spec = document(parameters=[parameter(name, schema=kind) for name, kind in declared.items()])
    server = server_for(
        spec,
        f"{upstream.url}/v1",
        limits={"result_bytes": result_bytes},
        tools={"override": {"op": {"pagination": style.setting}}} if style.setting else {},
    )
    with Client(server) as one, Client(server) as other:
        return pages([one, other], "op", state="a,b", **arguments)


def items_in(answers, style):
    found = []
    for answer in answers:
        data = answer.data
        for key in style.items:
            data = data[key]
        found += data
    return found


@pytest.mark.parametrize("style", STYLES.values(), ids=STYLES)
def test_every_item_comes_once_and_in_order_from_two_servers(upstream, style):
    answers = walk(upstream, style)
    assert items_in(answers, style) == ITEMS
    assert len(upstream.requests) == style.requests + 1  # The other server reads page 1 again.
    assert answers[-1].pagination == {"hasMore": False} | ({"total": 23} if style.total else {})


@pytest.mark.parametrize("style", STYLES.values(), ids=STYLES)
def test_every_item_comes_once_when_the_budget_cuts_pages(upstream, style):
    answers = walk(upstream, style, result_bytes=1500)
    assert items_in(answers, style) == ITEMS
    assert sum("truncated" in answer.meta for answer in answers) >= 2
    assert answers[-1].pagination["hasMore"] is False
    assert max(len(answer.pagination["nextCursor"]) for answer in answers[:-1]) <= 80


@pytest.mark.parametrize("style", STYLES.values(), ids=STYLES)
def test_selected_fields_apply_to_each_item_on_every_page(upstream, style):
    answers = walk(upstream, style, selectFields=["id"])
    assert items_in(answers, style) == [{"id": item["id"]} for item in ITEMS]


@pytest.mark.parametrize("name", ["page alone", "page and total", "offset alone"])
def test_a_page_shorter_than_was_asked_for_is_not_the_end(upstream, name):
    assert items_in(walk(upstream, STYLES[name], limit=100), STYLES[name]) == ITEMS


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("page and total", {"page": 2}),
        ("page and page count", {"page": 2}),
        ("page from 0, as the answer says", {"page": 1}),
        ("offset and total", {"offset": 10}),
        ("offset from 1", {"startIndex": 11}),
        ("Stripe", {"starting_after": "it_9"}),
    ],
)
def test_paging_goes_on_from_a_page_that_the_agent_chose(upstream, name, start):
    assert items_in(walk(upstream, STYLES[name], **start), STYLES[name]) == ITEMS[10:]


def test_a_last_page_that_is_given_again_ends_paging_without_a_claim(upstream):
    style = Style(clamped_page, PAGE)
    answers = walk(upstream, style)
    assert items_in(answers, style) == ITEMS
    assert answers[-1].pagination["hasMore"] is None
    assert "gave the page before again" in answers[-1].pagination["note"]


def test_a_last_id_pages_backward_from_ending_before(upstream):
    def backward(query):
        end = int(query["ending_before"][3:])
        return {"data": ITEMS[max(0, end - SIZE) : end], "has_more": end > SIZE}

    style = Style(backward, STYLES["Stripe"].parameters)
    answers = walk(upstream, style, ending_before="it_22")
    assert [answer.data["data"] for answer in answers] == [ITEMS[12:22], ITEMS[2:12], ITEMS[:2]]


def test_a_page_number_may_be_a_field_of_a_deep_object(api, upstream):
    upstream.reply = lambda received: Reply(numbered(dict(received.query), "page[number]")[0])
    schema = {"type": "object", "properties": {"number": INTEGER, "size": INTEGER}}
    client = api(document(parameters=[parameter("page", schema=schema, style="deepObject")]))
    assert [item for one in pages([client], "op", page={"size": 10}) for item in one.data] == ITEMS
    assert upstream.requests[2].query == [("page[size]", "10"), ("page[number]", "2")]


def test_a_short_list_beside_a_long_member_comes_once(upstream):
    style = Style(lambda query: stripe(query) | {"included": ITEMS}, {"starting_after": STRING})
    answers = walk(upstream, style, result_bytes=1500, selectFields=["id"])
    found = [item["id"] for answer in answers for item in answer.data.get("data", ())]
    assert found == [item["id"] for item in ITEMS]


def test_a_search_by_post_pages_through_its_body(api, upstream):
    def scroll(received):
        items, following = window(received.json.get("offset", 0))
        assert received.json["filter"] == "a"
        return Reply({"result": {"points": items, "next_page_offset": following}, "status": "ok"})

    upstream.reply = scroll
    schema = {"type": "object", "properties": {"offset": INTEGER, "filter": STRING}}
    spec = document(
        "POST /items", requestBody={"content": {"application/json": {"schema": schema}}}
    )
    client = api(spec, tools={"override": {"op": {"effect": "read"}}})
    answers = pages([client], "op", body={"filter": "a"})
    assert [item for answer in answers for item in answer.data["result"]["points"]] == ITEMS
    assert [received.json.get("offset") for received in upstream.requests] == [None, 10, 20, None]
