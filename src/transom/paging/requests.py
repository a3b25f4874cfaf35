"""Builds the requests for a list's other pages and sizes. It sends none."""

from collections.abc import Collection, Iterator

from msgspec.structs import replace

from transom.answers.cursors import paging_changed
from transom.model import Call
from transom.paging import links
from transom.paging.checks import same_question
from transom.paging.names import Role
from transom.paging.parameters import DeclaredPaging, RequestBuilder
from transom.paging.tokens import PageToken
from transom.upstream import HttpRequest

REFUSED = (400, 422)
_WRONG_METHOD = (404, 405)


class PageRequestBuilder:
    """Turns one operation's page tokens and sizes into HTTP requests."""

    def __init__(self, declared: DeclaredPaging, plan: RequestBuilder) -> None:
        self._declared = declared
        self._plan = plan

    def sized(self, call: Call, size: int) -> tuple[Call, HttpRequest]:
        if (parameter := self._declared.size_parameter(call.arguments)) is None:
            raise paging_changed()
        value = str(size) if parameter.is_text else size
        call = replace(call, arguments=parameter.put(call.arguments, value))
        return call, self._plan.request(call, call.arguments)

    def for_page(
        self, call: Call, first: HttpRequest, token: PageToken
    ) -> list[tuple[HttpRequest, Collection[int]]]:
        """The requests that may fetch the page of `token`, in the order to try them.

        Each comes with the statuses at which to try the next. `first` is the first page's request.
        """
        if token.role is Role.LINK:
            return list(self._link_requests(call, first, token))
        if (parameter := self._declared.parameters.get(token.role)) is None:
            raise paging_changed()
        if call.page_choice and call.page_choice.narrowed and token.value:
            call, first = self.sized(call, call.page_choice.narrowed)
        name, value = parameter.name, token.value
        if token.role is Role.RANGE:
            request = replace(first, headers={**first.headers, "range": value})
        elif parameter.location == "query":
            request = replace(first, url=links.changed(first.url, self._plan.query(name, value)))
        else:
            request = self._plan.request(call, parameter.put(call.arguments, value))
        return [(request, ())]

    def _link_requests(
        self, call: Call, first: HttpRequest, token: PageToken
    ) -> Iterator[tuple[HttpRequest, Collection[int]]]:
        kept = self._declared.kept(call)
        address, linked = links.target(token.value, first.url)
        asked = links.query_of(first.url)
        fixed = {name: entries for name, entries in asked.items() if name in kept}
        queries = [same_question(asked, linked, self._declared.replaced_by_links) | fixed]
        # A token may hold the filters, and allow none beside it. A page's number holds none.
        if linked != queries[0] and not links.only_counts(token.value, first.url):
            # An API that has taken the filters with one link takes them with every link.
            if token.progress.follows_as_given:
                queries = [linked]
            elif token.progress.pages <= 1:
                queries.append(linked)
        for query in queries:
            same = replace(first, url=links.joined(address, query))
            refusals = REFUSED if query is not queries[-1] else ()
            if first.method == "GET":
                yield same, refusals
                continue
            # A search by POST may link to itself, with the same body, or to a URL that takes GET.
            headers = {name: text for name, text in first.headers.items() if name != "content-type"}
            get = replace(same, method="GET", headers=headers, body=None)
            ways = (same, get) if address == first.url.partition("?")[0] else (get, same)
            yield from ((way, (*_WRONG_METHOD, *refusals)) for way in ways)
