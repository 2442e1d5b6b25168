"""Which modules a script imports, and under which names their packages may be published."""

import ast
import sys
from collections.abc import Collection, Iterable
from pathlib import Path

from packaging.utils import canonicalize_name

# Modules whose package no rule of spelling finds. The usual package comes first.
PUBLISHED_AS = {
    "_distutils_hack": ["setuptools"],
    "_pytest": ["pytest"],
    "attr": ["attrs"],
    "Bio": ["biopython"],
    "bs4": ["beautifulsoup4"],
    "bson": ["pymongo"],
    "Crypto": ["pycryptodome", "pycrypto"],
    "cv2": ["opencv-python-headless", "opencv-python", "opencv-contrib-python", "opencv-contrib-python-headless"],
    "distutils": ["setuptools"],
    "docx": ["python-docx"],
    "dns": ["dnspython"],
    "faiss": ["faiss-cpu", "faiss-gpu"],
    "fitz": ["pymupdf"],
    "google": ["protobuf", "google-api-core", "google-auth"],
    "grpc": ["grpcio"],
    "hydra": ["hydra-core"],
    "jose": ["python-jose"],
    "jwt": ["pyjwt"],
    "mpl_toolkits": ["matplotlib"],
    "MySQLdb": ["mysqlclient"],
    "OpenSSL": ["pyopenssl"],
    "PIL": ["pillow"],
    "piptools": ["pip-tools"],
    "pkg_resources": ["setuptools"],
    "psycopg2": ["psycopg2-binary"],
    "pywt": ["pywavelets"],
    "rest_framework": ["djangorestframework"],
    "ruamel": ["ruamel-yaml"],
    "serial": ["pyserial"],
    "skimage": ["scikit-image"],
    "sklearn": ["scikit-learn"],
    "skopt": ["scikit-optimize"],
    "telegram": ["python-telegram-bot"],
    "umap": ["umap-learn"],
    "websocket": ["websocket-client"],
    "yaml": ["pyyaml"],
    "zmq": ["pyzmq"],
}
# These are in the standard library of a Python that a cell may have, and perhaps not in that of the host's.
_ONCE_STANDARD = """aifc asynchat asyncore audioop binhex cgi cgitb chunk crypt distutils dummy_threading formatter
    imghdr imp lib2to3 macpath mailcap msilib nis nntplib ossaudiodev parser pipes smtpd sndhdr spwd sunau symbol
    telnetlib uu xdrlib"""
DROPPED_FROM_PYTHON = frozenset(_ONCE_STANDARD.split())
STANDARD_MODULES = sys.stdlib_module_names | DROPPED_FROM_PYTHON | {"annotationlib", "compression", "profiling", "test"}


def package_spellings(module: str) -> list[str]:
    """Returns the names that the package of a top-level module may have, the likeliest first."""
    name = canonicalize_name(module.strip("_"))
    if not name:
        return []
    usual = [name, f"py{name}", f"python-{name}", f"{name}-python", f"{name}py", f"{name}-py"]
    return list(dict.fromkeys([*PUBLISHED_AS.get(module, ()), *usual]))


def packages_of(module: str, among: Collection[str]) -> list[str]:
    """Returns those of the packages that may provide the module, by their names alone."""
    return [name for name in package_spellings(module) if name in among]


def imported_modules(script: Path) -> list[str]:
    """Returns the top-level modules that a script imports, in its order, less the files beside it."""
    return _modules_among(ast.walk(_parsed(script)), script.parent)


def sure_imports(script: Path) -> list[str]:
    """Returns those that it imports under no condition, and that no Python has of its own."""
    modules = _modules_among(_parsed(script).body, script.parent)
    return [module for module in modules if module not in STANDARD_MODULES]


def _parsed(script: Path) -> ast.Module:
    try:
        return ast.parse(script.read_bytes())
    except (SyntaxError, ValueError):  # it may be written for a newer Python than this one
        return ast.parse("")


def _modules_among(nodes: Iterable[ast.AST], folder: Path) -> list[str]:
    dotted: list[str] = []
    for node in nodes:
        if isinstance(node, ast.Import):
            dotted += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            dotted.append(node.module)
    modules = dict.fromkeys(name.partition(".")[0] for name in dotted)
    return [module for module in modules if not _lies_in(folder, module)]


def _lies_in(folder: Path, module: str) -> bool:
    return (folder / f"{module}.py").is_file() or any((folder / module).glob("*.py"))
