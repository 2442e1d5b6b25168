import tarfile

import pytest

from compatgrid.base.archives import extract_tar
from compatgrid.base.cache import Cache
from compatgrid.base.errors import Interrupted


@pytest.mark.parametrize("old_python", [False, True])
@pytest.mark.parametrize(("name", "link"), [("../escaped", ""), ("link", "../.."), ("fine", "")])
def test_a_tar_file_stays_in_its_folder(tmp_path, monkeypatch, old_python, name, link):
    if old_python:
        monkeypatch.delattr(tarfile, "data_filter", raising=False)
    with tarfile.open(tmp_path / "a.tar", "w") as tar:
        member = tarfile.TarInfo(name)
        member.type, member.linkname = tarfile.SYMTYPE if link else tarfile.REGTYPE, link
        tar.addfile(member)
    (folder := tmp_path / "out").mkdir()
    if name == "fine":
        extract_tar(tmp_path / "a.tar", folder)
    else:
        with pytest.raises(tarfile.TarError):
            extract_tar(tmp_path / "a.tar", folder)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a.tar", *(["fine"] if name == "fine" else []), "out"]


def test_an_entry_that_was_being_made_as_its_run_ended_never_appears(tmp_path):
    cache = Cache(tmp_path).__enter__()

    def fill(draft):
        (draft / "first").touch()
        cache.__exit__()
        draft.mkdir(parents=True)
        (draft / "second").touch()

    with pytest.raises(Interrupted):
        cache.folder("wheels", "abc", fill)
    assert not (tmp_path / "wheels" / "abc").exists()
