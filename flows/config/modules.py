"""Imports a flow's Python files into a package of their own.

A user's `tools.py` may import a neighbour called `cards` or `bot`, two flows may each have a
`tools.py`, and a reload must start afresh. So none of them enters `sys.modules` under its own name.
"""

import builtins
import importlib
import itertools
import sys
from collections.abc import Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec
from pathlib import Path
from types import CodeType, ModuleType

_NUMBERS = itertools.count(1)


class Folder:
    def __init__(self, path: Path, files: set[Path]) -> None:
        """Every file that gets imported is added to `files`."""
        self.path = path
        self.files = files
        self.package = f"_flow{next(_NUMBERS)}"
        self._roots: set[tuple[str, ...]] = set()  # Where absolute imports start: the folders above each named file.
        self.builtins = {**vars(builtins), "__import__": self._import}
        spec = ModuleSpec(self.package, None, is_package=True)
        spec.submodule_search_locations = [str(path)]
        sys.modules[self.package] = module_from_spec(spec)
        sys.meta_path.insert(0, self)
        importlib.invalidate_caches()

    def load(self, file: Path) -> ModuleType:
        folders = file.parent.relative_to(self.path).parts
        self._roots |= {folders[:depth] for depth in range(len(folders) + 1)}
        return importlib.import_module(".".join([self.package, *folders, file.stem]))

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if not name.startswith(f"{self.package}."):
            return None
        spec = PathFinder.find_spec(name, path)
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path, self)
        return spec

    def _import(
        self,
        name: str,
        globals: Mapping[str, object] | None = None,
        locals: Mapping[str, object] | None = None,
        fromlist: Sequence[str] = (),
        level: int = 0,
    ) -> ModuleType:
        top = name.partition(".")[0]
        importer = tuple(str((globals or {}).get("__package__", "")).split(".")[1:])
        nearest_first = (importer[:depth] for depth in range(len(importer), -1, -1))
        for root in () if level or top in sys.stdlib_module_names else nearest_first:
            if root in self._roots and _holds(self.path.joinpath(*root), top):
                prefix = ".".join([self.package, *root])
                module = builtins.__import__(f"{prefix}.{name}", globals, locals, fromlist)
                return module if fromlist else sys.modules[f"{prefix}.{top}"]
        return builtins.__import__(name, globals, locals, fromlist, level)


def _holds(folder: Path, name: str) -> bool:
    return (folder / f"{name}.py").is_file() or any((folder / name).glob("*.py"))


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, folder: Folder) -> None:
        super().__init__(name, path)
        self.folder = folder

    def get_code(self, fullname: str) -> CodeType:
        # Cached bytecode would miss an edit made within the same second.
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        self.folder.files.add(Path(self.path))
        vars(module)["__builtins__"] = self.folder.builtins
        super().exec_module(module)
