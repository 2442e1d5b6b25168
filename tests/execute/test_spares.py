"""A cell takes over the environment of an earlier one, and finds it as if it were new."""

import os
import shutil
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from harness.cache import Cache
from harness.execute.store.links import LinkTree, SpareTrees
from harness.execute.store.sealed import sealed
from tests.support.scripts import run_script

PACKAGES = {"a1": ["a/x.py", "a/old/y.py"], "a2": ["a/x.py", "a/old"], "b3": ["b/z.py", "a/x.py"], "c4": ["c.py"]}


def replace_keeping_the_time(path):
    shutil.copy2(path, copy := path.with_name("copy"))
    copy.write_text("#" * path.stat().st_size)
    shutil.copystat(path, copy)
    copy.replace(path)


def replace_by_a_link(path):
    path.symlink_to(path.rename(Path(tempfile.mkdtemp(dir=path.parent)) / "moved"))


ON_FILES = [os.unlink, replace_keeping_the_time, replace_by_a_link, lambda path: (path.unlink(), path.mkdir())]
ON_FOLDERS = [
    shutil.rmtree,
    replace_by_a_link,
    lambda path: path.chmod(0o700),
    lambda path: (path / "sitecustomize.py").write_text("raise SystemExit"),
    lambda path: (path / "__pycache__" / "deep").mkdir(parents=True, exist_ok=True),
]


def contents(root):
    return {
        str(path.relative_to(root)): (path.lstat().st_mode, None if path.is_dir() else path.lstat().st_ino)
        for path in root.rglob("*")
    }


choices = st.lists(st.sampled_from([["a1"], ["a2"], ["a1", "b3"], ["b3", "a2"], ["a1", "c4"]]), min_size=2, max_size=4)


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(choices, st.randoms(use_true_random=False))
def test_whatever_a_cell_did_the_next_gets_what_a_new_tree_has(tmp_path_factory, cells, random):
    def entry(key):
        def fill(folder):
            for name in PACKAGES[key]:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_text(key)

        return sealed(cache, "wheels", key, fill)

    def tree_of(keys, spares):
        tree = LinkTree(Path(tempfile.mkdtemp(dir=cache.scratch)))
        for key in keys:
            tree.add(entries[key], "cell")
        spares.hand_to(tree)
        assert not tree.write(private=False)
        return tree

    with Cache(tmp_path_factory.mktemp("cache")) as cache:
        entries, spares = {key: entry(key) for key in PACKAGES}, SpareTrees(cache.scratch)
        for keys in cells:
            tree = tree_of(keys, spares)
            assert contents(tree.root) == contents(tree_of(keys, SpareTrees(cache.scratch)).root)
            for _ in range(2):
                if paths := sorted(path for path in (tree.root / "cell").rglob("*") if not path.is_symlink()):
                    path = random.choice(paths)
                    random.choice(ON_FOLDERS if path.is_dir() else ON_FILES)(path)
            assert not tree.changed()
            spares.add(tree)


def test_a_cell_sees_nothing_of_the_cell_before_it(cli, index, backend):
    index.add("kept", "1.0")
    index.add("lib", "1.0", files={"lib/old.py": ""})
    index.add("lib", "2.0")
    code = """
import importlib.util, os, pathlib, sys, kept, lib
site = pathlib.Path(lib.__file__).parents[1]
print(lib.__version__, bool(importlib.util.find_spec("lib.old")), kept.__version__, os.stat(site / "kept").st_ino)
assert not (site / "left.pth").exists() and not (site / "kept/left").exists()
assert not pathlib.Path(sys.prefix, "left").exists()
(site / "left.pth").write_text("import os; os._exit(9)")
(site / "kept/left").mkdir()
pathlib.Path(sys.prefix, "left").touch()
os.unlink(kept.__file__)
pathlib.Path(kept.__file__).write_text("__version__ = 'replaced'")
"""
    logs = run_script(cli, code, "--axis", "lib=1.0,2.0", "--with", "kept", "-j", "1").by("lib", "log")
    folder = logs["1.0"].split()[-1]
    assert logs == {"1.0": f"1.0 True 1.0 {folder}\n", "2.0": f"2.0 False 1.0 {folder}\n"}
