import errno
import itertools
import os
import shutil
from pathlib import Path

import pytest

from idnt_jax.errors import IdntError, InputError
from idnt_jax.storage import folders
from idnt_jax.storage.folders import check_destination, locate, whole_files, whole_folder
from tests.storage.bucket import mock_bucket

MARKER = "summary.json"
NAMES = ("labels.csv", "model/weights", MARKER)


def write(folder, text, how=whole_folder):
    with how(folder, MARKER) as scratch:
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


@pytest.mark.parametrize("how", [whole_folder, whole_files])
def test_a_full_disk_leaves_the_old_run_and_no_litter(tmp_path, monkeypatch, how):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    write(tmp_path / "run", "old")
    before = set(tmp_path.rglob("*"))
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(IdntError, match="No space left"):
        write(tmp_path / "run", "new", how)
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
        finished = (copy / "run" / MARKER).exists()
        check_destination(copy / "run", MARKER, overwrite=finished or not in_place)
        if finished or not in_place:
            assert contents(copy / "run") in ({"old"}, {"new"})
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
        if source.name == "weights":
            raise ConnectionError("reset")
        transfer(source, target)

    with monkeypatch.context() as patch, pytest.raises(IdntError, match="reset"):
        patch.setattr(folders, "transfer", broken)
        write(out, "new")
    assert f"/bucket/run/{MARKER}" not in bucket.store
    check_destination(out, MARKER, overwrite=False)
    write(out, "newer")
    assert contents(out) == {"newer"}
    assert set(bucket.store) == {f"/bucket/run/{name}" for name in NAMES}
    with pytest.raises(InputError, match="other files"):
        check_destination("gs://bucket", MARKER, overwrite=True)
