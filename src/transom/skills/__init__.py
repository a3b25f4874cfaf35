"""Source: a folder of Agent Skills, checked against the server's tools and served as resources."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from hashlib import sha256
from pathlib import Path

from transom.documentation.markdown import EXTENSIONS
from transom.media_types import essence, file_type
from transom.model import (
    ANONYMOUS,
    Caller,
    Contents,
    Definitions,
    RequestContext,
    Resource,
    Skill,
    SkillFile,
)
from transom.model.definitions import skill_uri
from transom.skills.findings import Findings
from transom.skills.folder import MAIN_FILE, SkillFolder, is_utf8, read_skills, skill_paths
from transom.skills.front_matter import MainFile, read_main_file
from transom.skills.markdown import Code, check_link, code_and_links
from transom.skills.mentions import Mention, defined_in, in_allowed_tools, in_code
from transom.skills.tools import ServerTools
from transom.upstream import SecretMask

__all__ = ["ServerTools", "skill_definitions", "skill_paths"]


def skill_definitions(
    root: str, tools: ServerTools, mask: SecretMask, on_error: Callable[[str, str], None]
) -> Definitions:
    """Reads the skills in the folder `root`. `on_error` gets all their faults as one message."""
    findings = Findings()
    taken = {resource.uri for resource in tools.definitions.resources}
    skills = []
    for folder in read_skills(Path(root), findings):
        for name, data in folder.files.items():
            if mask.data(data, ANONYMOUS) != data:
                # The credential would be hidden on its way out, and the digest would not match.
                findings.fault(folder.path / name, "this holds an API's credential. Take it out.")
            if (uri := skill_uri(f"{folder.name}/{name}")) in taken:
                findings.fault(folder.path / name, f"a function also serves {uri}. Remove one.")
        main = read_main_file(folder.files[MAIN_FILE].decode(), folder.path / MAIN_FILE, findings)
        needed = _needed_tools(folder, main, tools, findings)
        skills.append(_skill(folder, main, needed, tools))
    if findings.faults:
        on_error(findings.summary(), "")
        return Definitions()
    resources = [file.resource for skill in skills for file in skill.files]
    return Definitions(skills=skills, resources=resources, warnings=findings.warnings)


def _needed_tools(
    folder: SkillFolder, main: MainFile, tools: ServerTools, findings: Findings
) -> frozenset[str]:
    """Returns the served tools that a skill names, and notes those that are not served."""
    code = list(_code_of(folder, main, findings))
    own_names = {name for _, piece in code for name in defined_in(piece)}
    mentions: list[tuple[str, Mention]] = [
        *((MAIN_FILE, each) for each in in_allowed_tools(main.front_matter.get("allowed-tools"))),
        *((file, each) for file, piece in code for each in in_code(piece)),
    ]
    needed, reported = set(), set()
    for file, mention in mentions:
        if (verdict := tools.judge(mention, own_names)) is None:
            continue
        if verdict.kind == "served":
            needed.add(verdict.name)
        elif (key := (file, verdict.kind, verdict.name)) not in reported:
            reported.add(key)
            note = findings.fault if verdict.kind == "missing" else findings.warn
            note(folder.path / file, verdict.message, mention.line)
    if not any(needed <= served for served in tools.by_address.values()):
        names = ", ".join(sorted(needed - tools.by_address[""]))
        fix = f"The main one lacks {names}. Put them in one toolset, or split the skill."
        findings.fault(folder.path, f"no one address serves all the tools of this skill. {fix}")
    return frozenset(needed)


def _code_of(folder: SkillFolder, main: MainFile, findings: Findings) -> Iterator[tuple[str, Code]]:
    """Yields each piece of a skill's code with its file's name, and checks the links on the way."""
    for name, data in folder.files.items():
        if name.lower().endswith(EXTENSIONS):
            for found in code_and_links(main.body if name == MAIN_FILE else data.decode()):
                if isinstance(found, Code):
                    yield name, found
                else:
                    check_link(found, name, folder, findings)
        elif name.lower().endswith(".py"):
            yield name, Code(data.decode(), 1, "file")


def _skill(
    folder: SkillFolder, main: MainFile, needed: frozenset[str], tools: ServerTools
) -> Skill:
    name = folder.name

    def why_withheld(caller: Caller, address: str) -> str:
        if not (lacking := needed - tools.callable_by(caller, address)):
            return ""
        unserved = lacking - tools.by_address[address]
        cause = "this address does not serve" if unserved else "this credential may not call"
        return f"The skill {name} uses {', '.join(sorted(unserved or lacking))}, which {cause}."

    def file(path: str, data: bytes, label: str, description: str | None = None) -> SkillFile:
        contents = _contents(skill_uri(f"{name}/{path}"), data)

        async def read(
            caller: Caller, context: RequestContext, uri: str, values: Mapping[str, str]
        ) -> Sequence[Contents]:
            return [contents]

        resource = Resource(
            uri=contents.uri,
            name=label,
            description=description,
            mime_type=contents.mime_type,
            read=read,
            why_withheld=why_withheld,
        )
        return SkillFile(resource, sha256(data).hexdigest(), len(data))

    first = file(MAIN_FILE, main.served.encode(), name, main.front_matter.get("description"))
    others = [
        file(path, data, f"{name}/{path}")
        for path, data in folder.files.items()
        if path != MAIN_FILE
    ]
    return Skill(main.front_matter, [first, *others])


def _contents(uri: str, data: bytes) -> Contents:
    """Returns text only if a client that encodes it as UTF-8 gets `data`, and so its digest."""
    is_text = b"\0" not in data and is_utf8(data)
    media_type = essence(file_type(uri, None, is_text=is_text))
    if is_text:
        return Contents(uri, media_type, text=data.decode())
    return Contents(uri, media_type, blob=data)
