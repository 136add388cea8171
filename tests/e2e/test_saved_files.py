"""Files as people save them give the clean file's rows, or words that say what to do."""

import gzip
import io
import lzma
import shutil
import tarfile
import zlib

import pytest

from test_files import OFTEN, copy_job, deliver, output, published
from weirdev import ROOT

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
    }
    empty = {"0": b"", "1": b"\xef\xbb\xbf", "2.gz": gzip.compress(b"")}
    (weir.folder / "in/deeper").mkdir(parents=True)
    for name, data in (variants | empty).items():
        (weir.folder / "in/deeper" / name).write_bytes(data)
    (weir.folder / "in/_notes").write_text("not data")
    weir.run(copy_job(weir.folder, COLUMNS, {"format": form}), parallelism=2)
    assert rows(weir) == sorted(ROWS * len(variants))


@pytest.mark.parametrize(
    ("charset", "codecs"),
    [
        ("UTF-16", ["\ufeffutf-16-le", "\ufeffutf-16-be", "utf-16-be"]),
        ("utf-16le", ["\ufeffutf-16-le", "utf-16-le"]),
        ("UTF-32", ["\ufeffutf-32-le", "utf-32-be"]),
        ("GB18030", ["gb18030"]),
        ("utf8", ["\ufeffutf-8"]),
    ],
)
def test_an_option_names_the_charset(weir, charset, codecs):
    (weir.folder / "in").mkdir()
    for i, codec in enumerate(codecs):
        name = codec.removeprefix("\ufeff")
        mark = codec.removesuffix(name)
        data = (mark + CLEAN["csv"].replace("\n", "\r\n")).encode(name)
        (weir.folder / f"in/{i}").write_bytes(data)
        (weir.folder / f"in/{i}.gz").write_bytes(gzip.compress(data))
        (weir.folder / f"in/{i}.empty").write_bytes(mark.encode(name))
    weir.run(copy_job(weir.folder, COLUMNS, {"format": "csv", "weir.charset": charset}))
    assert rows(weir) == sorted(ROWS * 2 * len(codecs))


@pytest.mark.parametrize(
    "data",
    [
        "a,b\n".encode("utf-16"),
        "a,b\n".encode("utf-16-le"),
        "да,нет\n".encode("utf-16-le"),
        "да,нет\n".encode("cp1251"),
        lzma.compress(CSV),
        tar(CSV),
    ],
    ids=["marked", "unmarked", "cyrillic", "8-bit", "xz", "tar"],
)
def test_a_file_that_is_not_utf8_is_neither_misread_nor_skipped(weir, data):
    reading = {"format": "csv", "csv.ignore-parse-errors": "true"}
    log = read(weir, data, reading, "a STRING, b STRING", expect=1)
    assert "is not text in UTF-8" in log
    assert "'weir.charset'" in log


@pytest.mark.parametrize(
    ("charset", "code", "words"),
    [
        ("UTF-16", 1, "line 2"),
        ("UTF-16LE", 1, "'weir.charset', which is 'UTF-16LE'"),
        ("klingon", 2, "no charset 'klingon'"),
        ("UTF-16//IGNORE", 2, "no charset"),
    ],
)
def test_a_charset_that_does_not_fit_is_explained(weir, charset, code, words):
    data = "1,a\n2,\ud83d\n3,c\n".encode("utf-16", "surrogatepass")
    assert words in read(weir, data, {"format": "csv", "weir.charset": charset}, expect=code)


@pytest.mark.parametrize(
    ("charset", "data", "words"),
    [
        ("UTF-16", "a\r\nb\r\n".encode("utf-16-le"), "the other byte order"),
        ("UTF-16LE", "\ufeffa".encode("utf-16-be"), "the other byte order"),
        ("windows-1252", gzip.compress("é\n".encode("utf-8-sig")), "mark of UTF-8"),
        ("ISO-8859-1", "é\n".encode("utf-16"), "mark of UTF-16"),
    ],
    ids=["unmarked", "marked", "utf-8", "utf-16"],
)
def test_a_file_that_contradicts_its_charset_is_not_misread(weir, charset, data, words):
    reading = {"format": "csv", "csv.ignore-parse-errors": "true", "weir.charset": charset}
    assert words in read(weir, data, reading, "s STRING", expect=1)


def test_a_file_whose_charset_format_1_had_guessed_is_read_on_with_the_option(weir):
    shutil.copytree(ROOT / "tests/formats/1-utf16", weir.folder, dirs_exist_ok=True)
    (weir.folder / "in").mkdir()
    lines = [f"{n},é😁\n" for n in range(27_166)]  # The checkpoint covers all but three.
    (weir.folder / "in/a").write_bytes("".join(lines).encode("utf-16"))
    sql, store = (weir.folder / "utf16.sql").read_text(), {"execution.checkpointing.dir": "store"}
    assert "'weir.charset'" in weir.run(sql, parallelism=1, settings=store, expect=1).log
    sql = sql.replace("'csv'", "'csv', 'weir.charset' = 'UTF-16'")
    printed = weir.run(sql, parallelism=1, settings=store).stdout
    assert printed.splitlines() == [f"+I[{n}, é😁]" for n in range(27_163, 27_166)]


def test_zeros_that_part_fields_are_not_taken_for_utf16(weir):
    read(weir, b"1\0a\n2\0b\n", {"format": "csv", "csv.field-delimiter": "\\u0000"})
    assert rows(weir) == [(1, "a"), (2, "b")]


def test_converted_files_take_turns_and_resume_in_the_middle(weir):
    count, long = 120_000, "x" * 700_000
    expected = [(n, long if n % 50_000 == 9 else f"😁{n}") for n in range(3 * count)]
    savers = [
        lambda text: gzip.compress(text.encode("utf-16"), 1),
        lambda text: text.encode("utf-16"),
        lambda text: gzip.compress(text.encode("utf-16-be"), 1),
    ]
    (weir.folder / "in").mkdir()
    for i, save in enumerate(savers):
        text = "".join(f"{n},{s}\n" for n, s in expected[i::3])
        (weir.folder / f"in/{i}").write_bytes(save(text))
    # The fault stops the job two thirds of the way through each file, after some checkpoints.
    sql = """CREATE TABLE a (id INT, s STRING, t AS TO_TIMESTAMP_LTZ(id, 3), WATERMARK FOR t AS t)
          WITH ('connector' = 'filesystem', 'path' = 'in', 'format' = 'csv',
                'weir.charset' = 'UTF-16');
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
        ("csv", "1,a\n2,é\n".encode("cp1252"), ["line 2", "'weir.charset'"]),
        ("json", '{"id":1,"s":"é"}\n'.encode("cp1252"), ["line 1", "'weir.charset'"]),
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


@pytest.mark.parametrize("charset", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_script_is_read_however_it_was_saved(weir, charset, pack):
    script = weir.folder / "job.sql"
    script.write_bytes(pack("-- Größe\r\nselect 'é😁' as a".encode(charset)))
    job = weir.spawn("run", script)
    job.wait()
    assert "é😁" in job.stdout
