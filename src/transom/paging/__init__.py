"""One way to page, over the many ways that APIs have.

Two rules hold: `hasMore: false` is never wrong, and following the cursor never skips an item in
silence. To teach transom a new spelling, add it to `names.py`. To teach it a new way to page,
write a function in `styles.py`. `detector.py` weighs what the styles find.
"""

from transom.paging.pager import Pager

__all__ = ["Pager"]
