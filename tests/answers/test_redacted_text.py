"""`redact` in answers that are not JSON."""

import csv
import io
import json
from base64 import b64decode
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.operations import document, pages, problem_of, server_for
from support.recorder import Recorder, Reply
from transom import testing

REDACT = {"redact": ["email", "owner.phone", "first_name", "_key", "people.age", "dc:creator"]}
WITHHELD = "answer_withheld"
YAML = "id: 1\nemail: SECRET\n"


def text(content, status=200, media_type="text/plain; charset=utf-8"):
    body = content.encode() if isinstance(content, str) else content
    return Reply(body, status, {"Content-Type": media_type})


def file(content):
    return text(content, media_type="application/octet-stream")


@pytest.fixture(scope="module")
def ask():
    """Gives the result of a read that the API answers with some text."""
    with (
        Recorder() as upstream,
        testing.Client(server_for(document(), upstream.url, tools=REDACT)) as client,
    ):

        def result_for(content):
            upstream.reply = text(content)
            result = client.request("tools/call", name="op", arguments={})
            return json.loads(result["content"][0]["text"])

        yield result_for


@pytest.mark.parametrize(
    ("given", "clean"),
    [
        ("id,email\r\n1,SECRET\r\n", "id\r\n1\r\n"),
        ('Email\tid\nSECRET\t5" disk', 'id\n5" disk'),
        ("sep=;\nid;E-Mail;sum\n1;SECRET;1,5\n", "sep=;\nid;sum\n1;1,5\n"),
        ("id|email\r1|SECRET\r", "id\r1\r"),
        ('"id","email",n\n"1","SECRET,\n""x""","a\nb"\n\n', '"id",n\n"1","a\nb"\n\n'),
        ('id, "email", n\n1, "SECRET, x", 2\n', "id, n\n1, 2\n"),
        ("user.email,users[0].email,user__email,id\nSECRET,SECRET,SECRET,1\n", "id\n1\n"),
        ("Owner Phone,owner.phone,phone\nSECRET,SECRET,1\n", "phone\n1\n"),
        ("First Name,_key,key\nSECRET,SECRET,1\n", "key\n1\n"),
        ("note,email\n,SECRET\n", 'note\n""\n'),
        ('id,user\n1,"{""email"":""SECRET"",""n"":2}"\n', 'id,user\n1,"{""n"":2}"\n'),
        ("<a><id>é</id><Email>SECRET</Email><email/></a>", "<a><id>é</id></a>"),
        ("<a id='>' email = 'SECRET'\n b=\"1\"/>", "<a id='>'\n b=\"1\"/>"),
        ('<a xmlns:n="u" n:email="SECRET"><n:email>SECRET</n:email ></a>', '<a xmlns:n="u"></a>'),
        ("<a><email><![CDATA[</email>SECRET]]><email/></email>&amp;</a>", "<a>&amp;</a>"),
        ("<a><first-name>SECRET</first-name><dc:creator>SECRET</dc:creator></a>", "<a></a>"),
        (
            '<a><owner phone="SECRET"><phone>SECRET</phone></owner><phone>1</phone></a>',
            "<a><owner></owner><phone>1</phone></a>",
        ),
        (
            "<people><person><age>SECRET</age></person></people>",
            "<people><person></person></people>",
        ),
        (
            '<?xml version="1.0" encoding="Shift_JIS"?><a email="SECRET"/>',
            '<?xml version="1.0" encoding="Shift_JIS"?><a/>',
        ),
        ('<doc><str name="email">SECRET</str></doc>', "<doc></doc>"),
        ('\n<?xml version="1.0"?><a>{"email":"SECRET"}</a>', '\n<?xml version="1.0"?><a>{}</a>'),
        ('{"id":1,"email":"SECRET"}\n{"id": 2}\n', '{"id":1}\n{"id": 2}\n'),
    ],
)
def test_a_field_is_cut_out_and_the_rest_stays_as_written(ask, given, clean):
    assert ask(given)["data"] == clean


@pytest.mark.parametrize(
    "given",
    [
        YAML,
        "- {id: 1, email: SECRET}",
        "owner:\n  phone: SECRET\n",
        "email: SECRET, id: 1\nid: 2, email: SECRET\n",
        '[user]\nemail = "SECRET"\n',
        "id=1&user%5Bemail%5D=SECRET",
        "BEGIN:VCARD\nEMAIL;TYPE=work:SECRET\n",
        "{'email': 'SECRET'}",
        '{"id": 1} {"id": 2, "email": "SECRET',
        '"{\\"email\\": \\"SECRET\\"}" and more',
        "INSERT INTO users (id, email, n) VALUES (1, 'SECRET', 2);",
        "email\nSECRET\n",
        "id,email\n1,Doe, Jane,SECRET\n",
        'id,email\n1,"SECRET\n',
        "Report,\nid,email\n1,SECRET\n",
        "# Exported today\nid,email\n1,SECRET\n",
        "id,name\n1,Ann\n\nid,email\n1,SECRET\n",
        "field,value\nemail,SECRET\n",
        "Users\n\n| id | email |\n|---|---|\n| 1 | SECRET |\n",
        "ID   EMAIL    AGE\n1    SECRET   3\n",
        "id,email\n1,SECRET\n".encode("utf-16-le"),
        "<email>SECRET</email>",
        "<a><email>SECRET</email></a><a/>",
        "<a><email>SECRET</em",
        "<a><![CDATA[<email>SECRET</email>]]></a>",
        "<a>&lt;email&gt;SECRET&lt;/email&gt;</a>",
        "<a><!-- <email>SECRET</email> --></a>",
        '<!DOCTYPE a [<!ENTITY e "SECRET">]><a><email>&e;</email></a>',
        "<dict><key>Email</key><string>SECRET</string></dict>",
        "<table><tr><th><b>Email</b></th></tr><tr><td>SECRET</td></tr></table>",
        "<p><b>Email</b>: SECRET</p>",
        '<div><span class="email">SECRET</span></div>',
        '<form><input name="email" value="SECRET"></form>',
    ],
)
def test_text_that_names_a_field_which_cannot_be_cut_out_is_withheld(ask, given):
    answer = ask(given)
    assert (answer["code"], "data" in answer) == (WITHHELD, False)
    assert "SECRET" not in str(answer)


@pytest.mark.parametrize(
    "given",
    [
        "# Help\n\nSend us an email, or call.\n\nEmail\n-----\nWe answer by email: it is quick.\n",
        "Give a name, email, and phone.\nThen wait, read, and reply.\n",
        "Usage: invite <email>\n",
        "openid,email,profile",
        '[\n"email",\n"phone"\n]',
        '{"scopes": ["a","email","b"]}\n{"channel": "email"}\n',
        'id,channel,note\r\n1,email,"Email: none"\r\n',
        "id,email_verified,phone\n1,true,2\n",
        "<a  b='email'><type>email</type><phone>1</phone><owner/><note>Email: no</note></a>",
        '<schema><element name="email"/></schema>',
        "channel: email\nphone: 1\nemail_verified: true\n",
        '<html><p>Send an email.</p><a href="/">Email</a><input name="email"></html>',
    ],
)
def test_text_that_only_has_the_word_stays_as_it_is(ask, given):
    assert ask(given)["data"] == given


CELLS = st.text(',;\t"\r\n a1é', max_size=5)


@settings(max_examples=150)
@given(
    st.lists(st.tuples(CELLS, CELLS, CELLS), min_size=1, max_size=4),
    st.permutations(["id", "email", "note"]),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_table_loses_that_column_and_nothing_else(ask, rows, header, delimiter, quoting):
    csv.writer(table := io.StringIO(), delimiter=delimiter, quoting=quoting).writerows(
        [header, *rows]
    )
    kept = csv.reader(io.StringIO(ask(table.getvalue())["data"], newline=""), delimiter=delimiter)
    column = header.index("email")
    assert list(kept) == [[*row[:column], *row[column + 1 :]] for row in [header, *rows]]


NAMES, VALUES = st.sampled_from(["a", "email", "b"]), st.text("<>&'\" /é", max_size=4)
TREES = st.recursive(
    st.just([]),
    lambda inner: st.lists(st.tuples(NAMES, st.dictionaries(NAMES, VALUES), VALUES, inner)),
    max_leaves=6,
)


@settings(max_examples=100)
@given(TREES)
def test_any_xml_loses_those_elements_and_attributes_and_nothing_else(ask, children):
    def xml(left_out):
        def fill(parent, children):
            for name, attributes, content, below in children:
                if name != left_out:
                    kept = {key: value for key, value in attributes.items() if key != left_out}
                    child = ElementTree.SubElement(parent, name, kept)
                    child.text = content
                    fill(child, below)
            return parent

        root = fill(ElementTree.Element("root"), children)
        return ElementTree.tostring(root, encoding="unicode")

    assert ElementTree.canonicalize(ask(xml(None))["data"]) == ElementTree.canonicalize(
        xml("email")
    )


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252", "shift_jis"]
)
@pytest.mark.parametrize(
    ("given", "clean"),
    [("email,n\nSECRET,§\n", "n\n§\n"), ("<a email='SECRET'>§</a>", "<a>§</a>")],
)
def test_a_file_is_redacted_in_its_own_encoding(api, upstream, encoding, given, clean):
    upstream.reply = file(given.encode(encoding))
    (block,) = api(tools=REDACT).call("op").blocks
    assert b64decode(block["resource"]["blob"]) == clean.encode(encoding)


def test_each_page_of_a_table_is_redacted(api, upstream):
    first, last = text("id,email\n1,SECRET\n"), text("email,id\nSECRET,2\n")
    first.headers["Link"] = '</items?after=1>; rel="next"'
    upstream.reply = lambda request: last if request.query else first
    assert [page.data for page in pages([api(tools=REDACT)], "op")] == ["id\n1\n", "id\n2\n"]


def test_every_part_of_a_long_table_is_redacted(api, upstream):
    upstream.reply = text("id,email\n" + "".join(f"{n},SECRET\n" for n in range(60_000)))
    parts = pages([api(tools=REDACT)], "op")
    assert "".join(part.data for part in parts).split() == ["id", *map(str, range(60_000))]


@pytest.mark.parametrize("media_type", ["text/csv", "application/octet-stream"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("count", [1, 100_000])
def test_a_download_is_redacted_or_withheld(connect, upstream, media_type, encoding, count):
    client = connect(server_for(document(), upstream.url, tools=REDACT, files={"links": True}))
    upstream.reply = text(
        ("n,email\n" + "é,SECRET-SECRET\n" * count).encode(encoding), 200, media_type
    )
    link = client.call("op", returnLink=True).data
    content = client.http.get(link["url"]).content
    assert content.decode("utf-8" if "csv" in media_type else encoding) == "n\n" + "é\n" * count
    upstream.reply = text((YAML * count).encode(encoding), 200, media_type)
    assert client.call("op", returnLink=True).problem["code"] == WITHHELD


def test_a_download_of_xml_has_the_encoding_that_it_declares(connect, upstream):
    client = connect(server_for(document(), upstream.url, tools=REDACT, files={"links": True}))
    xml = '<?xml version="1.0" encoding="ISO-8859-1"?><a email="SECRET">é</a>'
    upstream.reply = text(xml.encode("latin-1"), 200, "application/xml")
    link = client.call("op", returnLink=True).data
    root = ElementTree.fromstring(client.http.get(link["url"]).content)
    assert (root.text, root.attrib) == ("é", {})


@pytest.mark.parametrize("reply", [text(YAML), file(YAML)])
def test_a_write_whose_answer_is_withheld_has_succeeded_with_no_data(api, upstream, reply):
    upstream.reply = reply
    answer = api(document("POST /items"), tools=REDACT).call("op")
    assert (answer.data, list(answer.blocks)) == (None, [])
    assert "withheld" in answer.meta["note"]


@pytest.mark.parametrize(
    ("body", "starts"),
    [
        ("<e><email>SECRET</email><why>taken</why></e>", "<e><why>taken</why></e>"),
        ("<e><email>SECRET</email>" + "<why>taken</why>" * 9000 + "</e>", "taken"),
        ("<html><th>Email</th><td>SECRET</td>" + "<p>x</p>" * 9000, "(Withheld"),
    ],
    ids=["short", "long", "page"],
)
def test_an_errors_text_is_redacted_before_it_is_cut(api, upstream, body, starts):
    upstream.reply = text(body, 409, "text/html")
    problem = problem_of(api(tools=REDACT))
    assert (problem.code, "SECRET" in str(problem.extra)) == ("conflict", False)
    assert problem.extra["upstream"].startswith(starts)


def test_a_script_gets_the_redacted_text_or_an_error(api, upstream):
    client = api(tools=REDACT | {"scripts": True})
    upstream.reply = text("id,email\n1,SECRET\n")
    assert client.call("run_script", code="await call('op', {})").data["result"] == "id\n1\n"
    upstream.reply = text(YAML)
    assert WITHHELD in problem_of(client, "run_script", code="await call('op', {})").detail


def test_the_result_of_background_work_is_redacted_or_withheld(api, upstream):
    client = api(document("POST /exports"), tools=REDACT)
    started, result = Reply({}, 202, {"Location": "/exports/1"}), text("id,email\n1,SECRET\n")
    upstream.reply = lambda request: started if request.method == "POST" else result
    assert client.call("op").data == "id\n1\n"
    result = text(YAML)
    problem = problem_of(client, idempotencyKey="second")
    assert (problem.code, WITHHELD in problem.detail) == ("poll_failed", True)
