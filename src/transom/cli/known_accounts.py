"""The accounts that a store knows, so that a command can tell an account from a near miss."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from difflib import get_close_matches

from transom.auth import Keys
from transom.auth.account_names import AccountNames
from transom.auth.issuer.grants import Grants
from transom.model import ANONYMOUS
from transom.naming import printable
from transom.store import Store
from transom.usage.reports import UsageReport

_MOST_NAMED = 10
_MOST_READ = 1_000_000
_TYPO_SIMILARITY = 0.8


@dataclass(slots=True)
class AccountRecords:
    """What the store has of one account."""

    keys: list[str] = field(default_factory=list)
    grants: list[str] = field(default_factory=list)
    calls: int = 0


class KnownAccounts:
    """Every account that has a key, a grant or a recorded call, by its full name."""

    def __init__(self, names: AccountNames, records: dict[str, AccountRecords]) -> None:
        self._names = names
        self.records = records

    @classmethod
    async def read(
        cls, store: Store, names: AccountNames, grants: Grants | None
    ) -> "KnownAccounts":
        records: dict[str, AccountRecords] = defaultdict(AccountRecords)
        for key in await Keys(store).all():
            records[names.of_key(key)].keys.append(key.name)
        if grants:
            async for grant in grants.all():
                records[names.full(grant.account)].grants.append(grant.id)
        used = await UsageReport(store, store.now()).ranking("account", _MOST_READ)
        for row in used.rows:
            if row["account"] != ANONYMOUS.id:  # No block applies to a caller with no sign-in.
                records[names.full(row["account"])].calls += row["calls"]
        records.pop("", None)
        return cls(names, dict(records))

    def namesakes(self, name: str) -> list[str]:
        """The accounts of that name in each realm, if `name` has no realm of its own."""
        if not self._names.lacks_realm(name):
            return []
        return sorted(each for each in self.records if self._names.split(each)[1] == name)

    def resembling(self, name: str) -> list[str]:
        """The other accounts that `name` may have been meant for, the likeliest first."""
        typed = self._names.split(name)[1].strip().casefold()
        bare = {each: self._names.split(each)[1].casefold() for each in sorted(self.records)}
        typos = get_close_matches(typed, {*bare.values()}, _MOST_NAMED, _TYPO_SIMILARITY)
        found = [
            *(each for each in bare if bare[each] == typed),
            *(each for each in bare if typed in self._aliases(each)),
            *(each for each in bare if _is_part(typed, bare[each]) or _is_part(bare[each], typed)),
            *(each for typo in typos for each in bare if bare[each] == typo),
        ]
        return [each for each in dict.fromkeys(found) if each != self._names.full(name)]

    def described(self, accounts: Iterable[str]) -> str:
        """`accounts` as a list for a question, each with a key whose name is not the account's."""
        shown = []
        for account in accounts:
            own = self._names.split(account)[1]
            key = next((each for each in self.records[account].keys if each != own), None)
            shown.append(printable(f"{account} (which has the key {key})" if key else account))
        more = len(shown) - _MOST_NAMED
        return " or ".join(shown[:_MOST_NAMED]) + (f" or one of {more:,} more" if more > 0 else "")

    def _aliases(self, account: str) -> list[str]:
        records = self.records[account]
        return [each.casefold() for each in (*records.keys, *records.grants)]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _is_part(part: str, whole: str) -> bool:
    """Whether `whole` has `part` as whole words, as `acct_south` has `south`, and `142` no `42`."""
    if not part or part not in whole:
        return False
    return re.search(rf"(?<![^\W_]){re.escape(part)}(?![^\W_])", whole) is not None
