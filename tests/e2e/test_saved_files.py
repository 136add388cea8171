"""Files as people save them give the clean file's rows, or words that say what to do."""

import bz2
import gzip
import io
import lzma
import tarfile
import zlib

import pytest

from test_files import OFTEN, copy_job, deliver, output, published

COLUMNS = "id INT, s STRING"
CLEAN = {"json": '{"id":1,"s":"é😁"}\n{"id":2,"s":"上"}\n', "csv": "1,é😁\n2,上\n"}
ROWS = [(1, "é😁"), (2, "上")]
JSON, CSV = CLEAN["json"].encode(), CLEAN["csv"].encode()


def rows(weir):
    return sorted((row["id"], row["s"]) for row in output(weir.folder))


def read(weir, data, options, columns=COLUMNS, expect=0):
    (weir.folder / "in").write_bytes(data)
    return weir.run(copy_job(weir.folder, columns, options), expect=expect).log


def tar(data):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        entry = tarfile.TarInfo("rows")
        entry.size = len(data)
        archive.addfile(entry, io.BytesIO(data))
    return packed.getvalue()


@pytest.mark.parametrize("form", CLEAN)
def test_each_way_of_saving_gives_the_same_rows(weir, form):
    text = CLEAN[form]
    clean = text.encode()
    variants = {
        "clean": clean,
        "marked": text.encode("utf-8-sig"),
        "crlf": clean.replace(b"\n", b"\r\n"),
        "blanks": b"\n" + clean.replace(b"\n", b"\n\r\n  \n"),
        "unended": clean.rstrip(),
        "a.gz": gzip.compress(clean),
        "gzip by another name": gzip.compress(clean),
        "members.gzip": gzip.compress(clean[:3]) + gzip.compress(b"") + gzip.compress(clean[3:]),
        "padded.gz": gzip.compress(clean) + bytes(500),
        "a.deflate": zlib.compress(clean),
        "utf-16.gz": gzip.compress(text.encode("utf-16")),
        **{
            f"{charset}{len(mark)}": (mark + text.replace("\n", "\r\n")).encode(charset)
            for charset in ("utf-16-le", "utf-16-be")
            for mark in ("", "\ufeff")
        },
    }
    empty = {"0": b"", "1": b"\xef\xbb\xbf", "2": b"\xff\xfe", "3.gz": gzip.compress(b"")}
    (weir.folder / "in/deeper").mkdir(parents=True)
    for name, data in (variants | empty).items():
        (weir.folder / "in/deeper" / name).write_bytes(data)
    (weir.folder / "in/_notes").write_text("not data")
    weir.run(copy_job(weir.folder, COLUMNS, {"format": form}), parallelism=2)
    assert rows(weir) == sorted(ROWS * len(variants))


def test_zeros_that_part_fields_are_not_taken_for_utf16(weir):
    read(weir, b"1\0a\n2\0b\n", {"format": "csv", "csv.field-delimiter": "\\u0000"})
    assert rows(weir) == [(1, "a"), (2, "b")]


def test_converted_files_take_turns_and_resume_in_the_middle(weir):
    count, long = 120_000, "x" * 700_000
    expected = [(n, long if n % 50_000 == 9 else f"😁{n}") for n in range(3 * count)]
    savers = [
        lambda text: gzip.compress(text.encode(), 1),
        lambda text: text.encode("utf-16"),
        lambda text: gzip.compress(text.encode("utf-16-be"), 1),
    ]
    (weir.folder / "in").mkdir()
    for i, save in enumerate(savers):
        text = "".join(f"{n},{s}\n" for n, s in expected[i::3])
        (weir.folder / f"in/{i}").write_bytes(save(text))
    # The fault stops the job two thirds of the way through each file, after some checkpoints.
    sql = """CREATE TABLE a (id INT, s STRING, t AS TO_TIMESTAMP_LTZ(id, 3), WATERMARK FOR t AS t)
          WITH ('connector' = 'filesystem', 'path' = 'in', 'format' = 'csv');
        CREATE TABLE b (id INT, s STRING)
          WITH ('connector' = 'filesystem', 'path' = 'out', 'format' = 'json');
        INSERT INTO b SELECT id, s FROM a WHERE SHA512(s) <> '' AND 1 / (id - {}) < 2;"""
    weir.run(sql.format(2 * count), parallelism=1, settings=OFTEN, expect=1)
    weir.run(sql.format(-1), parallelism=2)
    assert rows(weir) == expected


@pytest.mark.parametrize(
    ("form", "data", "words"),
    [
        ("json", gzip.compress(JSON)[:-9], ["cannot be unpacked", "ends too soon"]),
        ("json", gzip.compress(JSON)[:-8] + bytes(8), ["cannot be unpacked", "data check"]),
        ("json", bz2.compress(JSON), ["bzip2"]),
        ("csv", lzma.compress(CSV), ["unxz"]),
        ("csv", tar(CSV), ["tar archive"]),
        ("csv", CLEAN["csv"].encode("utf-32"), ["UTF-32", "iconv"]),
        ("csv", "1,a\n2,\ud83d\n".encode("utf-16", "surrogatepass"), ["line 2", "not valid"]),
        ("csv", "1,a\n2,é\n".encode("cp1252"), ["line 2", "iconv"]),
        ("json", JSON + b'\n{"id":"x"}\n', ['/in" line 4', 'column "id"']),
        ("csv", b'1,"a\nb"\nx,c\n', ['/in" line 3', 'column "id"']),
        ("csv", b"ID,S\n" + CSV, ["csv.ignore-first-line"]),
        ("csv", b"Sales\n\nid,s\n" + CSV, ["'weir.skip-lines' = '2'"]),
        ("csv", CSV + b"n/a,c\n", ["line 3", "'csv.null-literal' = 'n/a'"]),
        ("csv", CSV.replace(b",", b";"), ["';'", "csv.field-delimiter"]),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_a_file_that_cannot_be_read_is_explained(weir, form, data, words):
    log = read(weir, data, {"format": form}, expect=1)
    assert all(word in log for word in words), log
    assert not published(weir.folder)


@pytest.mark.parametrize(
    "pack", [bytes, lambda data: gzip.compress(data, 1)], ids=["plain", "gzip"]
)
def test_a_line_past_the_limit_is_refused(weir, pack):
    log = read(weir, pack(CSV + b"x" * (65 << 20)), {"format": "csv"}, expect=1)
    assert "line 3" in log
    assert "limit of 64 MiB" in log


def test_only_padding_may_follow_packed_data(weir):
    read(weir, gzip.compress(CSV) + b"\0" * 9, {"format": "csv"})
    assert rows(weir) == ROWS


def test_a_line_after_packed_data_is_a_faulty_record(weir):
    log = read(weir, gzip.compress(CSV) + b"3,appended\n", {"format": "csv"}, expect=1)
    assert "goes on after its packed data" in log


def test_a_mark_between_joined_files_is_named(weir):
    assert "byte-order mark" in read(weir, (b"\xef\xbb\xbf" + CSV) * 2, {"format": "csv"}, expect=1)


def test_a_path_that_is_absent_is_named(weir):
    assert "/in" in weir.run(copy_job(weir.folder, COLUMNS), expect=1).log


def test_a_title_is_skipped_whatever_it_holds(weir):
    data = b'"Sales, 12\n\nid,s\n' + CSV
    reading = {"format": "csv", "csv.ignore-first-line": "true"}
    assert "weir.skip-lines" in read(weir, data[1:], reading, expect=1)
    assert "header" not in read(weir, data, reading | {"weir.skip-lines": 2})
    assert rows(weir) == ROWS


@pytest.mark.parametrize(
    ("data", "skips", "words"),
    [
        (b"Name,Home Town\nAna,Rome\n", None, "line 1 looks like a header"),
        (b"Home Town,Name\nRome,Ana\n", "true", "in another place"),
        (b"name,home_town\nAna,Rome\n" * 2, "true", "holds the names of the columns"),
    ],
)
def test_a_header_that_would_be_misread_stops_the_job(weir, data, skips, words):
    reading = {"format": "csv"} | ({"csv.ignore-first-line": skips} if skips else {})
    assert words in read(weir, data, reading, "name STRING, home_town STRING", expect=1)


@pytest.mark.parametrize(
    ("option", "count"), [({"csv.ignore-first-line": "false"}, 2), ({"weir.skip-lines": 1}, 1)]
)
def test_a_table_can_overrule_what_looks_like_a_header(weir, option, count):
    read(weir, b"b,a\nx,y\n", {"format": "csv"} | option, "a STRING, b STRING")
    assert {"a": "x", "b": "y"} in output(weir.folder)
    assert len(output(weir.folder)) == count


def test_a_key_in_another_letter_case_is_null_with_a_warning(weir):
    deliver(weir.folder, "rows", [{"ID": 1, "s": "a"}])
    log = weir.run(copy_job(weir.folder, COLUMNS)).log
    assert output(weir.folder) == [{"id": None, "s": "a"}]
    assert 'key "ID" does not fill column "id"' in log


@pytest.mark.parametrize("charset", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_script_is_read_however_it_was_saved(weir, charset, pack):
    script = weir.folder / "job.sql"
    script.write_bytes(pack("-- Größe\r\nselect 'é😁' as a".encode(charset)))
    job = weir.spawn("run", script)
    job.wait()
    assert "é😁" in job.stdout
