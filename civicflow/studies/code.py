"""A study's own Python functions: finding their code and importing them."""

import ast
import importlib.util
import sys
import threading
from collections.abc import Callable
from os.path import relpath
from pathlib import Path
from types import ModuleType
from typing import Any

from civicflow.errors import InputError, suggest

_importing = threading.Lock()
_imported: dict[tuple[Path, str], ModuleType] = {}


def find_code(function: str, folder: Path) -> list[str]:
    """List a function's file and the neighbours that it imports, relative to the study; none if installed."""
    module, _, name = function.rpartition(":")
    if not module or not name.isidentifier():
        raise InputError(f"write it as file.py:function or module:function, not {function!r}.")
    if module.endswith(".py"):
        root, files = (folder / module).parent, [folder / module]
        if not files[0].is_file():
            beside = [path.name for path in root.glob("*.py")]
            raise InputError(f"there is no file {files[0]}. {suggest(files[0].name, beside)}")
    elif not (files := _local(module.partition(".")[0], root := folder)):
        return []
    for file in files:
        for imported in _imports(_parsed(file)):
            local = [] if imported in sys.stdlib_module_names else _local(imported, root)
            files += [path for path in local if path not in files]
    return [Path(relpath(file, folder)).as_posix() for file in files]


def _local(name: str, root: Path) -> list[Path]:
    module = root / f"{name}.py"
    return [module] if module.is_file() else sorted((root / name).rglob("*.py"))


def _parsed(file: Path) -> ast.Module:
    try:
        return ast.parse(file.read_bytes(), file.name)
    except SyntaxError as error:
        raise InputError(f"{file.name}, line {error.lineno}: {error.msg}.") from None


def _imports(tree: ast.Module) -> list[str]:
    nodes = list(ast.walk(tree))
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    return sorted({name.partition(".")[0] for name in names})


def forget_imports() -> None:
    """Have the study's modules imported anew, since one may have read a file when it was imported."""
    _imported.clear()


def import_function(function: str, files: list[str], version: str, folder: Path) -> Callable[..., Any]:
    """Import `file.py:function` or `module:function` from this version of the study's code."""
    module_name, _, name = function.rpartition(":")
    with _importing:
        key = (folder / module_name, version)
        if key not in _imported:
            try:
                _imported[key] = _import(module_name, files, version, folder)
            except (Exception, SystemExit) as error:
                raise InputError(f"importing {module_name} failed. {type(error).__name__}: {error}") from None
    module = _imported[key]
    found: Callable[..., Any] | None = getattr(module, name, None)
    if not callable(found):
        functions = [key for key, value in vars(module).items() if callable(value) and key[0] != "_"]
        raise InputError(f"{module_name} has no function {name!r}. {suggest(name, functions)}")
    return found


def _import(name: str, files: list[str], version: str, folder: Path) -> ModuleType:
    if not files:
        return importlib.import_module(name)
    root = (folder / name).parent if name.endswith(".py") else folder
    # A long-lived process may hold an earlier version, or another study's module of that name.
    neighbours = {Path(relpath(folder / file, root)).parts[0].removesuffix(".py") for file in files}
    for loaded, module in list(sys.modules.items()):
        top = loaded.partition(".")[0]
        if (
            top in neighbours
            and top not in (*sys.stdlib_module_names, "civicflow")
            and not _installed(module)
        ):
            del sys.modules[loaded]
    sys.path[:] = [str(root), *(entry for entry in sys.path if entry != str(root))]
    importlib.invalidate_caches()
    # Bytecode is checked by size and second, which a quick edit can leave unchanged.
    writes_none, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        if not name.endswith(".py"):
            return importlib.import_module(name)
        spec = importlib.util.spec_from_file_location(f"civicflow_study_{version[:16]}", folder / name)
        assert spec and spec.loader
        sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module
    finally:
        sys.dont_write_bytecode = writes_none


def _installed(module: ModuleType) -> bool:
    return "site-packages" in Path(getattr(module, "__file__", None) or "").parts
