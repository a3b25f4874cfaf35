"""Opens the uploads that a call names in its body, so that their bytes can be sent."""

from transom.model import FileAccess, Json, join_pointer
from transom.model.files import FILE_MEMBERS, UPLOAD_PREFIX
from transom.model.operation import RequestBody

# How deep an upload may be: the body, a field or an item of it, or an item of a field's list.
_DEEPEST = 3


async def open_uploads(value: Json, body: RequestBody, files: FileAccess) -> Json:
    """The argument `body`, with the stored file in place of each upload's id."""
    form = body if body.kind == "multipart" else body.with_files()
    if form and isinstance(value, dict):
        # Only file fields are opened. Another field that looks like an upload is the API's data.
        return value | {
            name: await _opened(value[name], files, ("body", name))
            for name, encoding in form.encodings().items()
            if encoding.is_file and name in value
        }
    takes_files = body.kind in ("binary", "multipart")
    return await _opened(value, files, ("body",)) if takes_files else value


async def _opened(value: Json, files: FileAccess, path: tuple[str | int, ...]) -> Json:
    if isinstance(value, dict):
        named = value.get("upload")
        if (
            isinstance(named, str)
            and named.startswith(UPLOAD_PREFIX)
            and value.keys() <= FILE_MEMBERS
        ):
            pointer = join_pointer([*path, "upload"])
            return value | {"upload": await files.open_upload(named.strip(), pointer)}
    if len(path) == _DEEPEST or not isinstance(value, dict | list):
        return value
    if isinstance(value, list):
        return [await _opened(item, files, (*path, at)) for at, item in enumerate(value)]
    return {name: await _opened(each, files, (*path, name)) for name, each in value.items()}
