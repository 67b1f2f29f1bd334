import errno
import io
import itertools
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from idnt_jax.errors import IdntError, InputError
from idnt_jax.storage import folders
from idnt_jax.storage.folders import check_destination, made_whole, sole_writer, whole_folder
from idnt_jax.storage.locations import locate
from tests.storage.bucket import mock_bucket

MARKER = "summary.json"
NAMES = ("labels.csv", "model/weights", MARKER)


def write(folder, text, in_place=False):
    with whole_folder(folder, MARKER, in_place=in_place) as scratch:
        (scratch / "model").mkdir()
        for name in NAMES:
            (scratch / name).write_text(f'"format_version" {text}')


def contents(folder):
    return {(locate(folder) / name).read_text().split()[1] for name in NAMES}


def test_a_run_is_replaced_only_when_asked_and_the_users_files_stay(tmp_path):
    out = tmp_path / "deep" / "run.v1"
    write(out, "old")
    (out / "notes").mkdir()
    (out / "notes/mine.txt").write_text("mine")
    (out / "link").symlink_to("nowhere")
    with pytest.raises(InputError, match="--overwrite"):
        check_destination(out, MARKER, overwrite=False)
    check_destination(out, MARKER, overwrite=True)
    write(out, "new")
    assert contents(out) == {"new"}
    assert (out / "notes/mine.txt").read_text() == "mine"
    assert (out / "link").is_symlink()
    assert list(out.parent.iterdir()) == [out]


@pytest.mark.parametrize(
    ("name", "message"), [(".", "other files"), ("mine", "is a file"), ("mine/run", "is a file")]
)
def test_what_is_not_a_run_is_refused_even_with_overwrite(tmp_path, name, message):
    (tmp_path / "mine").touch()
    with pytest.raises(InputError, match=message):
        check_destination(tmp_path / name, MARKER, overwrite=True)


def test_an_address_that_is_no_bucket_is_refused():
    with pytest.raises(InputError, match="gs://bucket"):
        locate("https://example.invalid/run")


@pytest.mark.parametrize("in_place", [False, True])
def test_a_full_disk_leaves_the_old_run_and_no_litter(tmp_path, monkeypatch, in_place):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    write(tmp_path / "run", "old")
    before = set(tmp_path.rglob("*"))
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(IdntError, match="No space left"):
        write(tmp_path / "run", "new", in_place)
    assert set(tmp_path.rglob("*")) == before
    assert contents(tmp_path / "run") == {"old"}


@pytest.mark.parametrize("in_place", [False, True])
def test_a_kill_at_any_step_leaves_no_mixture_and_blocks_nothing(tmp_path, monkeypatch, in_place):
    """A copy of the disk, taken before each change to it, is what a kill there would leave."""
    disk, copies, numbers = tmp_path / "disk", [], itertools.count()
    write(disk / "run", "old")
    (disk / "run/mine").write_text("mine")
    monkeypatch.setattr(folders, "_is_fixed", lambda target: in_place)

    def watched(change):
        def call(*arguments, **options):
            copies.append(shutil.copytree(disk, tmp_path / str(next(numbers))))
            return change(*arguments, **options)

        return call

    with monkeypatch.context() as patch:
        for name in ("rename", "replace", "unlink", "rmdir", "fsync"):
            patch.setattr(os, name, watched(getattr(os, name)))
        write(disk / "run", "new")
    assert len(copies) > 8
    for copy in copies:
        if (copy / "run" / MARKER).exists():
            assert contents(copy / "run") in ({"old"}, {"new"})
        assert contents(made_whole(copy / "run")) in ({"old"}, {"new"})
        write(copy / "run", "newer")
        assert contents(copy / "run") == {"newer"}
        assert (copy / "run/mine").read_text() == "mine"
        assert not list(copy.rglob(".*"))


def test_the_working_folder_is_filled_in_place(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(".", "new")
    assert sorted(entry.name for entry in Path().iterdir()) == ["labels.csv", "model", MARKER]


def test_checkpoints_go_beside_the_results_or_inside_a_mounted_folder(tmp_path, monkeypatch):
    assert Path(folders.unfinished_folder(tmp_path / "a.b")) == tmp_path / "a.b.unfinished"
    monkeypatch.setattr(os.path, "ismount", lambda path: True)
    (inside := folders.unfinished_folder(tmp_path)).mkdir()
    assert Path(inside.parent) == tmp_path
    check_destination(tmp_path, MARKER, overwrite=False)


def test_a_bucket_gets_the_marker_last_and_a_broken_upload_blocks_nothing(monkeypatch):
    bucket, out = mock_bucket(monkeypatch), "gs://bucket/run"
    check_destination(out, MARKER, overwrite=False)
    write(out, "old")
    with pytest.raises(InputError, match="already holds a run"):
        check_destination(out, MARKER, overwrite=False)

    def broken(source, target, transfer=folders.transfer):
        if str(target).endswith(fatal):
            raise ConnectionError("reset")
        transfer(source, target)

    for fatal, found in ((".writing/new", "old"), ("run/model/weights", "new")):
        with monkeypatch.context() as patch, pytest.raises(IdntError, match="reset"):
            patch.setattr(folders, "transfer", broken)
            write(out, "new")
        assert (f"/bucket/run/{MARKER}" in bucket.store) == (found == "old"), fatal
        assert contents(made_whole(out)) == {found}
    write(out, "newer")
    assert contents(out) == {"newer"}
    assert set(bucket.store) == {f"/bucket/run/{name}" for name in NAMES}
    with pytest.raises(InputError, match="other files"):
        check_destination("gs://bucket", MARKER, overwrite=True)


@pytest.mark.parametrize("in_place", [False, True])
def test_writers_take_turns(tmp_path, in_place):
    def work(name):
        for _ in range(20):
            with sole_writer(tmp_path / "run"):
                write(tmp_path / "run", name, in_place)
                assert contents(tmp_path / "run") == {name}
            write(tmp_path / "run", name, in_place)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, "abc"))
    assert len(contents(tmp_path / "run")) == 1
    assert not list(tmp_path.rglob(".*"))


def test_a_writer_waits_for_another_process_until_that_is_killed(tmp_path, monkeypatch):
    # Reading capsys empties it, which would lose what the other thread writes at that moment.
    monkeypatch.setattr(sys, "stderr", said := io.StringIO())
    hold = "from idnt_jax.storage.folders import sole_writer\nwith sole_writer('run'): input('in')"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", hold], cwd=tmp_path, **pipes) as other:
        assert other.stdout.read(2) == b"in"
        with ThreadPoolExecutor(1) as pool:
            writing = pool.submit(write, tmp_path / "run", "new")
            try:
                deadline = time.monotonic() + 60
                while "Waiting for another" not in said.getvalue():
                    assert not writing.done() and time.monotonic() < deadline
                    time.sleep(0.01)
                assert not (tmp_path / "run").exists()
            finally:
                other.kill()
    assert contents(tmp_path / "run") == {"new"}
    assert list(tmp_path.iterdir()) == [tmp_path / "run"]


def test_a_file_system_that_cannot_swap_folders_is_filled_in_place(tmp_path, monkeypatch):
    monkeypatch.setattr(folders, "_exchanged", lambda *_: False)
    write(tmp_path / "run", "old")
    (tmp_path / "run/model/mine").write_text("mine")
    write(tmp_path / "run", "new")
    assert contents(tmp_path / "run") == {"new"}
    assert (tmp_path / "run/model/mine").read_text() == "mine"


def test_a_run_that_format_2_set_aside_comes_back(tmp_path):
    write(tmp_path / "run", "old")
    (tmp_path / "run").rename(tmp_path / ".run.replaced")
    assert contents(made_whole(tmp_path / "run")) == {"old"}
