"""What holds state is private to its owner, unless its folder was made otherwise in advance."""

import os
import stat

import pytest

SQL = """
CREATE TABLE numbers (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '100');
CREATE TABLE log (n INT) WITH ('connector' = 'filesystem', 'path' = 'job/log', 'format' = 'json');
INSERT INTO log SELECT n FROM numbers;
"""


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("made_as", [None, 0o750])
def test_only_output_follows_the_umask(weir, made_as):
    store, saves, work = (weir.folder / "job" / name for name in ("store", "saves", "work"))
    for folder in (store, saves) if made_as else ():
        folder.mkdir(made_as, parents=True)
    settings = {
        "execution.checkpointing.dir": store,
        "execution.checkpointing.savepoint-dir": saves,
        "state.backend.rocksdb.localdir": work,
    }
    job = weir.start(SQL, settings=settings)
    log = weir.folder / "job/log"
    job.wait_until(lambda: any(log.glob("*part*")), "some output")
    assert {mode(folder) for folder in [*work.glob("*"), *work.glob("*/*")]} == {0o700}
    weir.spawn("stop", "--savepoint", "last", store).wait()
    job.wait()

    assert {mode(store), mode(saves), mode(saves / "last")} == {made_as or 0o700}
    assert {mode(file) for file in (saves / "last").iterdir()} == {0o644}
    assert {mode(log.parent), mode(log)} == {0o755}
    assert {mode(file) for file in log.glob("part*")} == {0o644}
