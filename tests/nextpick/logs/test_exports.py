import io
import json
import tarfile

import pytest

from nextpick.logs.reader import read_logs
from nextpick.schemas.errors import NextpickError
from nextpick.schemas.normaliser import Normaliser
from nextpick.schemas.settings import Locale

T = 1701990508
ONE, TWO = "+447700900123", "+447700900456"
# number, type, presentation
ANDROID = [
    (ONE, 1, 1),
    ("07700 900123", 2, 1),
    ("00447700900456", 3, 1),
    (TWO, 4, 1),
    (TWO, 5, 1),
    (TWO, 6, 1),
    (ONE, 7, 1),
    ("-2", 3, 2),
    (TWO, 1, 3),
    (TWO, 99, 1),
]
CALLS = [
    {"number": number, "duration": "12", "date": f"{T + n}250", "type": str(kind)}
    | {"presentation": str(shown), "_id": str(n)}
    for n, (number, kind, shown) in enumerate(ANDROID)
]
XML = (
    "<?xml version='1.0' encoding='UTF-8' standalone='yes' ?>\n<!-- a backup -->\n"
    '<?xml-stylesheet type="text/xsl" href="calls.xsl"?>\n<calls count="10">\n'
    + "".join(
        "<call {} contact_name='Zo\xeb &#55357;&#56832;' />\n".format(
            " ".join(f'{key}="{value}"' for key, value in call.items())
        )
        for call in CALLS
    )
    + "</calls>"
)
AWARE_APPS = f"""_id,timestamp,device_id,package_name,application_name,is_system_app
1,{T}000,d-1,org.mail,Mail,0
2,{T}500.0,d-1,org.launcher,Home,1
"""
AWARE_CALLS = f"""ID,Timestamp,Device ID,Call Type,Call Duration,Trace
1,{T}000,d-1,1,30,ab12
2,{T}001,d-1,2.0,1500,cd34
1,{T}002,d-2,3,0,
"""
LSAPP = """user_id\tsession_id\ttimestamp\tapp_name\tevent_type
0\t1\t2018-01-16 06:01:05\tMaps (Beta)\tOpened
0\t1\t2018-01-16 06:01:07\tMaps (Beta)\tUser Interaction
0\t1\t2018-01-16 06:01:09\tMaps (Beta)\tClosed
"""


@pytest.mark.parametrize(
    ("name", "content"),
    [("phone.1.xml", XML), ("phone.1.JSON", json.dumps(CALLS, indent=2))],
    ids=["xml", "json"],
)
def test_android_call_logs(read, name, content):
    log = read(content, name=name, region="GB")
    assert [(event.item, event.direction) for event in log.events] == [
        (ONE, "incoming"),
        (ONE, "outgoing"),
        (TWO, "missed"),
        (TWO, "missed"),
        (TWO, "missed"),
        (ONE, "incoming"),
        ("", "missed"),
        ("", "incoming"),
    ]
    assert {(e.user, e.domain, e.duration) for e in log.events} == {("phone.1", "call", 12)}
    assert log.events[0].time == T + 0.25
    assert log.left_out == {"blocked calls": 1} and log.refused == {"invalid_field": 1}


def test_the_owner_joins_backups_of_one_phone(read):
    assert {event.user for event in read(XML, json.dumps(CALLS), owner="me").events} == {"me"}


def test_two_phones_files_of_one_name_do_not_become_one_user(tmp_path):
    paths = [tmp_path / folder / "calls.xml" for folder in "ab"]
    for path in paths:
        path.parent.mkdir()
        path.write_bytes(XML.encode())
    with pytest.raises(NextpickError, match=r"same user.*--owner"):
        read_logs(paths, Normaliser(Locale()))


def test_an_android_call_without_a_number_is_withheld(read):
    log = read(json.dumps([CALLS[0], {"date": f"{T + 9}000", "type": "3"}]))
    assert [event.item for event in log.events] == [ONE, ""]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (XML[:-60], "line 14: the XML is malformed or cut short"),
        ("<smses><sms/></smses>", "<smses> is no part of a call log"),
        ("<calls>" + "<call>" * 1000, "<call> is no part"),
        ('<!DOCTYPE calls [<!ENTITY a "b">]><calls><call number="&a;"/></calls>', "DOCTYPE"),
    ],
    ids=["cut", "messages", "nested", "entities"],
)
def test_other_xml_is_refused(read, content, cause):
    with pytest.raises(NextpickError, match=cause):
        read(content)


def test_aware_apps(read):
    assert [(event.user, event.time, event.item) for event in read(AWARE_APPS).events] == [
        ("d-1", T, "org.mail"),
        ("d-1", T + 0.5, "org.launcher"),
    ]
    log = read(AWARE_APPS, skip_system_apps=True)
    assert [event.item for event in log.events] == ["org.mail"]
    assert log.left_out == {"system apps": 1}


def test_aware_calls(read):
    assert [(e.user, e.item, e.direction, e.duration, e.id) for e in read(AWARE_CALLS).events] == [
        ("d-1", "ab12", "incoming", 30, None),
        ("d-1", "cd34", "outgoing", 1500, None),
        ("d-2", "", "missed", 0, None),
    ]


def test_aware_calls_of_an_iphone_are_not_taken_for_androids(read):
    stages = f"4,{T}003,d-3,3,0,ef56\n" * 2000 + f"5,{T}004,d-3,4,9,ef56\n"
    log = read(AWARE_CALLS + stages)
    assert log.events == read(AWARE_CALLS).events
    assert log.left_out == {"rows from iPhones, which name no contact": 2001}


def test_aware_notifications_are_not_openings(read):
    table = f"timestamp,device_id,package_name,text,sound,vibrate\n{T}000,d-1,org.mail,[],,\n"
    with pytest.raises(NextpickError, match="notifications, which are not openings"):
        read(table)
    assert len(read(table, column=("item=package_name",)).events) == 1


def test_phone_makers_call_types(read):
    codes = {100: "incoming", 1000: "incoming", 1003: "incoming", 1002: "missed", 1005: "missed"}
    codes |= {101: "outgoing", 1001: "outgoing", 1004: "outgoing"}
    log = read(json.dumps([CALLS[0] | {"type": code} for code in codes]))
    assert [event.direction for event in log.events] == list(codes.values())


@pytest.mark.parametrize("sort_keys", [False, True], ids=["type first", "events first"])
def test_activitywatch_of_any_size_on_one_line(read, sort_keys):
    def bucket(kind, count, data):
        stamp = "2024-03-18T09:00:00.{:06}+00:00".format
        events = [{"id": n, "timestamp": stamp(n), "data": data} for n in range(count)]
        return {"type": kind, "events": events}

    buckets = {
        "afk": bucket("afkstatus", 600, {"status": "afk"}),
        "tabs": bucket("web.tab.current", 2, {"app": "no window"}),
        "window": bucket("currentwindow", 8000, {"app": "edit.exe", "title": "x" * 100}),
    }
    log = read(json.dumps({"buckets": buckets}, sort_keys=sort_keys), owner="me")
    assert {(e.user, e.item, e.offset, e.id) for e in log.events} == {
        ("me", "edit.exe", None, None)
    }
    assert (log.usable, log.left_out.total(), log.refused.total()) == (8000, 602, 0)


@pytest.mark.parametrize("column", [(), ("user=user_id", "item=app_name")])
def test_lsapp_keeps_only_openings(read, column):
    log = read(LSAPP, timezone="UTC", column=column)
    assert [(e.user, e.time, e.item) for e in log.events] == [("0", 1516082465, "Maps (Beta)")]
    assert log.left_out == {"rows whose `event_type` is not Opened": 2}


def test_lsapp_in_the_tar_archive_that_it_is_published_as(read):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, content in [("._lsapp.tsv", b"attributes"), ("lsapp.tsv", LSAPP.encode())]:
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    assert read(packed.getvalue(), timezone="UTC").events == read(LSAPP, timezone="UTC").events
