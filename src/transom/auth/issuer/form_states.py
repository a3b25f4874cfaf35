"""What a form holds between its POST and the GET that the browser is redirected to."""

from msgspec import field

from transom.auth.context import AuthContext
from transom.auth.credentials import digest
from transom.auth.issuer.params import FormFault
from transom.store.records import Record

FORM_SECONDS = 600


class FormState(Record, frozen=True):
    """The values in a form, and the outcome of its last submission. It never has a password."""

    token: str
    key: str = ""
    """A key that was not refused. The page leaves its field empty, and an empty field means it."""
    user: str = ""
    attributes: dict[str, str] = field(default_factory=dict)
    scopes: tuple[str, ...] | None = None
    """Those that were ticked, or `None` if the form has not been sent."""
    workspaces: tuple[str, ...] = ()
    fault: FormFault | None = None
    notice: str = ""

    @property
    def id(self) -> str:
        """Names the form in a URL. It opens nothing without the browser's cookie."""
        return digest(f"form {self.token}")[:32]


class FormStates:
    """The stored state of each form. `browser` is the secret in a cookie."""

    def __init__(self, context: AuthContext) -> None:
        self._records = context.pending("oauth.forms", FormState)

    async def save(self, browser: str, state: FormState) -> None:
        await self._records.put(_key(browser, state.id), state, FORM_SECONDS)

    async def find(self, browser: str, form_id: str) -> FormState | None:
        return await self._records.get(_key(browser, form_id)) if form_id else None

    async def delete(self, browser: str, form_id: str) -> None:
        await self._records.delete(_key(browser, form_id))


def _key(browser: str, form_id: str) -> str:
    return digest(f"{browser} {form_id}")
