"""One way to page, over the many ways that APIs have.

`detector` proposes each next page, from what the `styles` find under the `names` that APIs use.
`checks` then decides whether the pages are the whole list, and knows none of those. `pager` sends
what `requests` builds, and `cursor_walks` checks a client's own walk.

`reader` walks a list for `items`, in the largest pages that `sizes` finds, and with those that
`ahead` predicts. `forecast` refuses a list that cannot fit.
"""
