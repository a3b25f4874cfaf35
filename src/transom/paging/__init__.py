"""One way to page, over the many ways that APIs have.

`detector` proposes each next page, from what the `styles` find under the `names` that APIs use.
`checks` then decides whether the pages are the whole list, and knows none of those. `pager` sends
the requests, `reader` walks a list for `items`, and `cursor_walks` checks a client's own walk.
"""
