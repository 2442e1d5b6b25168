"""An index with the layout of PyTorch's: /whl/BACKEND/PROJECT/, in HTML, on a bucket that refuses what it lacks."""

import hashlib
from urllib.parse import quote, unquote

from tests.support.index import LocalIndex


class TorchIndex(LocalIndex):
    def __init__(self):
        super().__init__()
        self.html = True
        self.url = f"{self.root}/whl"
        self._builds = {}  # the names of the files, by back end and project

    def add_build(self, backend, name, version, **wheel):
        self._builds.setdefault(backend, {}).setdefault(name, []).append(self.add(name, version, **wheel))

    def answer(self, path):
        _, backend, name = [*unquote(path).strip("/").split("/"), "", ""][:3]
        projects = self._builds.get(backend)
        if projects is None:
            return 403
        if not name:
            return _page(f'<a href="{project}/">{project}</a>' for project in projects)
        if name in projects:
            return _page(self._link(backend, filename) for filename in projects[name])
        return self.files.get(name, 403)

    def _link(self, backend, filename):
        sha256 = hashlib.sha256(self.files[filename]).hexdigest()
        address = f"/{self._token}/whl/{backend}/{quote(filename)}#sha256={sha256}"
        return f'<a href="{address}" data-upload-time="2026-04-01T00:00:00Z">{filename}</a><br/>'


def _page(links):
    return f"<!DOCTYPE html><html><body>{''.join(links)}</body></html>".encode()
