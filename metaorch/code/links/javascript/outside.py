"""Bare specifiers that no package.json needs to list: the runtime's, a framework's and a bundler's."""

import re
from functools import cache

from metaorch.code.links.javascript.configs import Configs
from metaorch.code.links.layout import Layout, above, join

BUILTIN = re.compile(
    r"(?:node|bun):.*|(?:assert|async_hooks|buffer|child_process|cluster|console|constants|crypto|dgram|dns|domain"
    r"|diagnostics_channel|events|fs|http[2s]?|inspector|module|net|os|path|perf_hooks|process|punycode|querystring"
    r"|readline|repl|stream|string_decoder|sys|timers|tls|trace_events|tty|url|util|v8|vm|wasi|worker_threads|zlib"
    r"|_(?:http|stream|tls)_\w+)(?:/(?:promises|strict|posix|win32|web|consumers|types))?"
)
_PACKAGE_NAME = re.compile(r"(?:@[a-z0-9][\w.-]*/)?[a-z0-9][a-z0-9_.-]*")
_PROVIDED = re.compile(
    r"bun|vscode|electron|atom|meteor|k6|pnpapi|server-only|client-only|ember|rsvp|uno\.css|@jest/globals"
    r"|@(?:theme[\w-]*|site|generated|docusaurus|ember[\w-]*|glimmer)/.*"
)
_TOOL_CONFIG = re.compile(
    r"(?:conf(?:ig)?\b[^/]*|(?:webpack|rollup|vite|esbuild|gulpfile|alias)[^/]*)\.(?:[cm]?[jt]s|json)$"
    r"|(?:^|/)(?:\.babelrc|\.swcrc|deno\.jsonc?|import[_-]?map\.json)$|index\.html$"
)
_ALIASING = re.compile(r"""alias|modulenamemapper|externals?\b|virtual|resolveid|importmap|"imports"|paths""", re.I)
_IMPORT = re.compile(r"""(?:\bfrom|\bimport|\brequire\()\s*["'][^"']*["']""")


class Outside:
    def __init__(self, layout: Layout, configs: Configs) -> None:
        self._layout = layout
        self._configs = configs
        self._aliasing = cache(self._tool_configs)

    def may_supply(self, folder: str, name: str) -> bool:
        packages = self._configs.packages_above(folder)
        if not packages or not all(map(self._configs.package, packages)):
            return True
        if not _PACKAGE_NAME.fullmatch(name) or _PROVIDED.fullmatch(name):
            return True
        # Installers hoist one workspace's dependencies to where the others find them.
        if any(name in self._configs.dependencies(each) for each in self._configs.workspaces.values()):
            return True
        if any(self._configs.package(each).get("name") == name for each in self._configs.packages):
            return True
        first = name.partition("/")[0]
        mention = re.compile(
            rf"""(?:["'`^/]|^\s*|[{{,]\s*)(?:{re.escape(name)}(?![\w.-])|{re.escape(first)}(?:["'`:]|/[("'*]))""", re.M
        )
        for outer in (folder, *above(folder)):
            if mention.search(self._aliasing(outer)) or join(outer, "node_modules", name) in self._layout.folders:
                return True
        # NODE_PATH and a bundler's module roots make a folder importable by its name.
        roots = (join(package, root, first.lstrip("@")) for package in packages for root in ("", "src", "app", "lib"))
        return any(root in self._layout.folders for root in roots)

    def _tool_configs(self, folder: str) -> str:
        places = (join(folder, inner) for inner in ("", "config", "build", "scripts", "webpack", ".storybook"))
        paths = [path for place in places for path in self._layout.files.get(place, ()) if _TOOL_CONFIG.search(path)]
        sources = [_IMPORT.sub("", text) for text in map(self._layout.text, paths) if _ALIASING.search(text)]
        package = self._configs.package(folder)
        keys = ("alias", "_moduleAliases", "browser", "jest", "babel", "bundledDependencies", "bundleDependencies")
        return "\n".join([*sources, *(repr(package[key]) for key in keys if key in package)])
