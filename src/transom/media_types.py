"""Media types, as a document declares them, a `Content-Type` gives them or a file name implies."""

import re
from fnmatch import fnmatchcase

_CHARSET = re.compile(r';\s*charset\s*=\s*"?([\w.:-]{1,40})', re.IGNORECASE | re.ASCII)
# Also `application/x-amz-json-1.1`, `application/.json`, a bare `json`, and a list given as one.
_NAMES_JSON = re.compile(r"\bjson\b(?![-.](?:seq|lines))")
_CONCRETE = re.compile(r"[\w!#$&^.+-]+/[\w!#$&^.+-]+( *;[ -~]*)?", re.ASCII)
_ANY_BYTES = "application/octet-stream"
_OFFICE = "application/vnd.openxmlformats-officedocument"
# Not `mimetypes`, whose answers change with the machine and the version of Python.
_BY_SUFFIX = {
    **{suffix: f"text/{suffix}" for suffix in ("csv", "html", "css")},
    **{suffix: f"image/{suffix}" for suffix in ("png", "jpeg", "gif", "webp", "avif", "heic")},
    **{suffix: f"image/{suffix}" for suffix in ("bmp", "tiff")},
    **{suffix: f"audio/{suffix}" for suffix in ("wav", "ogg", "flac", "aac")},
    **{suffix: f"video/{suffix}" for suffix in ("mp4", "mpeg", "webm")},
    **{suffix: f"font/{suffix}" for suffix in ("ttf", "otf", "woff", "woff2")},
    **{suffix: f"application/{suffix}" for suffix in ("json", "xml", "yaml", "toml", "sql")},
    **{suffix: f"application/{suffix}" for suffix in ("pdf", "rtf", "zip", "wasm")},
    "txt": "text/plain",
    "md": "text/markdown",
    "htm": "text/html",
    "js": "text/javascript",
    "tsv": "text/tab-separated-values",
    "ics": "text/calendar",
    "vcf": "text/vcard",
    "vtt": "text/vtt",
    "eml": "message/rfc822",
    "jpg": "image/jpeg",
    "tif": "image/tiff",
    "svg": "image/svg+xml",
    "ico": "image/vnd.microsoft.icon",
    "mp3": "audio/mpeg",
    "m4a": "audio/mp4",
    "mov": "video/quicktime",
    "yml": "application/yaml",
    "jsonl": "application/x-ndjson",
    "ndjson": "application/x-ndjson",
    "gz": "application/gzip",
    "tgz": "application/gzip",
    "tar": "application/x-tar",
    "epub": "application/epub+zip",
    "doc": "application/msword",
    "xls": "application/vnd.ms-excel",
    "ppt": "application/vnd.ms-powerpoint",
    "docx": f"{_OFFICE}.wordprocessingml.document",
    "xlsx": f"{_OFFICE}.spreadsheetml.sheet",
    "pptx": f"{_OFFICE}.presentationml.presentation",
    "odt": "application/vnd.oasis.opendocument.text",
    "ods": "application/vnd.oasis.opendocument.spreadsheet",
}


def essence(media_type: str) -> str:
    """Returns the type and subtype, in lower case and without parameters."""
    return media_type.partition(";")[0].strip().lower()


def charset_of(media_type: str) -> str | None:
    found = _CHARSET.search(media_type)
    return found[1] if found else None


def concrete_type(media_type: str | None) -> str | None:
    """`media_type`, unless it is a list, a wildcard or no media type at all."""
    return media_type if media_type and _CONCRETE.fullmatch(media_type) else None


def is_json(media_type: str) -> bool:
    kind = essence(media_type)
    return kind == "application/json" or bool(_NAMES_JSON.search(kind))


def file_type(name: str | None, declared: str | None, *, is_text: bool) -> str:
    """Chooses the media type of a file that states none, by its name and by `declared`.

    `declared` is the document's media type. It may be a list, and may hold wildcards.
    """
    if only := concrete_type(declared):
        return only
    _, dot, suffix = (name or "").lower().rpartition(".")
    named = _BY_SUFFIX.get(suffix) if dot else None
    true = [kind for kind in (named, "text/plain" if is_text else None, _ANY_BYTES) if kind]
    allowed = [essence(each) for each in (declared or "*/*").split(",")]
    fitting = [kind for kind in true if any(fnmatchcase(kind, each) for each in allowed)]
    # A file whose name shows another type is not passed off as one of the declared types.
    listed = [] if named else list(filter(concrete_type, allowed))
    chosen = [*fitting, *listed, *true][0]
    return f"{chosen}; charset=utf-8" if is_text and chosen.startswith("text/") else chosen
