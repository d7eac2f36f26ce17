import json

import pytest

from tests.support.trees import broken, graph

PACKAGE = {"package.json": json.dumps({"name": "app", "dependencies": {"react": "1", "@types/a__b": "1"}})}
WORKSPACE = {"package.json": '{"workspaces": ["packages/*"]}'}
PATHS = '\ufeff{\r\n// note\r\n"compilerOptions": {"paths": {"@/*": ["./gone/*", "./src/*"],},}, /* x */}'


def exporting(entries):
    return WORKSPACE | {"packages/ui/package.json": json.dumps({"name": "@x/ui", **entries})}


@pytest.mark.parametrize(
    ("importer", "specifier", "target", "others"),
    [
        ("a.ts", "./b", "b.ts", {"b.js": "", "b/index.ts": ""}),
        ("a.js", "./b", "b.js", {"b.d.ts": ""}),
        ("a.ts", "./b.js", "b.ts", {"b.js": ""}),
        ("a.ts", "./b.js", "b.tsx", {}),
        ("a.mts", "./b.mjs", "b.d.mts", {}),
        ("a.ts", "./b.service", "b.service.ts", {}),
        ("a.ts", "./b/", "b/index.ts", {"b.ts": ""}),
        ("test/a.js", "..", "index.js", {}),
        ("test/a.js", "../", "lib/main.js", {"package.json": '{"main": "lib/main"}'}),
        ("a.js", "./data", "data.json", {}),
        ("a.ts", "./logo.svg?url", "logo.svg", {}),
        ("a.js", "./b", "b.ios.js", {}),
        ("src/x/a.ts", "@/b", "src/b.ts", {"tsconfig.json": PATHS}),
        ("src/a.ts", "@/b", "src/b.ts", {"tsconfig.json": '{"files": []}', "tsconfig.app.json": PATHS}),
        ("app/a.ts", "@/b", "src/b.ts", {"app/tsconfig.json": '{"extends": "../base"}', "base.json": PATHS}),
        ("src/a.js", "x/b", "src/x/b.js", {"jsconfig.json": '{"compilerOptions": {"baseUrl": "src"}}'}),
        ("p/a.ts", "./b", "q/b.ts", {"tsconfig.json": '{"compilerOptions": {"rootDirs": ["p", "q"]}}'}),
        ("a.js", "#x/b", "lib/b.js", {"package.json": '{"imports": {"#x/*": "./lib/*.js"}}'}),
        ("a.js", "me", "b.js", {"package.json": '{"name": "me", "exports": {"require": "./c", "import": "./b.js"}}'}),
        ("a.ts", "@x/ui", "packages/ui/src/index.ts", exporting({"main": "src/index.ts"})),
        ("a.ts", "@x/ui/b", "packages/ui/src/b.ts", exporting({"exports": {"./*": {"source": "./src/*.ts"}}})),
        (
            "a.js",
            "ui",
            "libs/ui/index.js",
            {"pnpm-workspace.yaml": "packages: ['libs/*']", "libs/ui/package.json": '{"name": "ui"}'},
        ),
        ("a.js", "ui", "b/index.js", {"package.json": '{"dependencies": {"ui": "file:b"}}'}),
    ],
)
def test_a_specifier_leads_to_its_file(importer, specifier, target, others):
    files = {importer: f"import '{specifier}'", **others}
    assert graph(files | {target: ""}).imports(importer) == {target}
    assert target not in graph(files).imports(importer)


def test_every_way_to_import_is_an_edge_and_text_is_not():
    source = """/// <reference path="a.ts" />
        import type { T } from './b'; export * from './c'; export { x } from './d'; import e = require('./e')
        const f = () => import(`./f`); type G = typeof import('./g'); require('./h')
        // import './no'
        const text = "require('./no')"; other.require('./no'); import(`./no${x}`)"""
    files = {f"{name}.ts": "" for name in (*"abcdefgh", "no")}
    assert graph(files | {"main.ts": source}).imports("main.ts") == files.keys() - {"no.ts"}
    documented = "/** @type {import('./a').T} or import('./no') */"
    assert graph(files | {"main.js": documented}).imports("main.js") == {"a.ts"}


@pytest.mark.parametrize(
    ("source", "others", "expected"),
    [
        ("import './b'", {"b.test.ts": "", "b.css": ""}, {"./b": "missing_module"}),
        ("import './b.js'", {".gitignore": "*.js"}, {"./b.js": "missing_module"}),
        ("import '@/b'", {"tsconfig.json": PATHS}, {"@/b": "missing_module"}),
        ("import 'lodash/fp'", {}, {"lodash/fp": "undeclared"}),
        ("const f = () => require('lodash')", {}, {"lodash": "undeclared?"}),
        ("import './dist/b'", {}, {"./dist/b": "missing_module?"}),
        ("import 'react/jsx'; import '@a/b'; import 'fs/promises'; import 'node:test'", {}, {}),
        ("import 'virtual:x'; import '~/x'; import '$lib/x'; import 'raw!./x'; import '/x'; import '../x'", {}, {}),
        ("import './made/b'; import './b.auto'", {".gitignore": "!\n[z-a]\n\\\nmade/\n*.auto.ts"}, {}),
        ("import './sub/b'", {"sub": "a submodule"}, {}),
        ("import 'ui/b'", {"vite.config.js": "export default { resolve: { alias: { ui: '/x' } } }"}, {}),
        ("import 'shim'", {"env.d.ts": "declare module 'shim' {}"}, {}),
        ("import 'any'", {"tsconfig.json": '{"extends": "./.nuxt/tsconfig.json"}'}, {}),
        ("import 'any'", {"package.json": "{ broken"}, {}),
        ("try { require('optional'); require('./b') } catch {}", {}, {}),
        ("// @ts-expect-error\nimport './b'", {}, {}),
        ("import '@x/ui'", exporting({"main": "dist/i.js"}) | {".gitignore": "dist"}, {}),
    ],
)
def test_only_a_module_that_must_be_absent_is_broken(source, others, expected):
    assert broken(PACKAGE | {"a.ts": source} | others) == expected


@pytest.mark.parametrize(
    "exports",
    [
        "export const other = 1, NAME = 2",
        "export const { a: [NAME = 1] } = f()",
        "export declare function NAME(): void",
        "export namespace NAME.inner {}",
        "export interface NAME {}",
        "export const enum NAME {}",
        "const a = 1; export { a as NAME }",
        "export * as NAME from './c'",
        "export { default as NAME } from './c'",
        "export type { T as NAME } from './c'",
        "exports.NAME = 1",
        "[exports.NAME] = f()",
        "export type T = 1; module.exports = Object.freeze({ NAME: 1 })",
        "module.exports = { NAME() {}, ...require('./c') }",
        "Object.defineProperty(exports, 'NAME', {})",
        "Object.assign(module.exports, { 'NAME': 1 })",
        "const api = { a: 1 }; api.NAME = 2; module.exports = api",
        "var api = module.exports = {}; api.NAME = 2",
        "exports = module.exports = create; function create() {}; exports.NAME = 1",
        "class A { static NAME() {} }; module.exports = A",
    ],
)
def test_a_renamed_export_is_missed_through_barrels(exports):
    files = {
        "a.ts": "import { one } from './barrel'",
        "barrel.ts": "export * from './b'; export * from './barrel'",
        "c.ts": "export default 1; export type T = 1",
    }
    resolved = graph(files | {"b.ts": exports.replace("NAME", "one")}).links("a.ts")
    assert [(link.status, link.targets[-1]) for link in resolved] == [("resolved", "barrel.ts"), ("resolved", "b.ts")]
    assert broken(files | {"b.ts": exports.replace("NAME", "two")}) == {"one from ./barrel": "missing_name"}


@pytest.mark.parametrize(
    "use",
    [
        "import { gone as x } from './b'",
        "import type { gone } from './b'",
        "export { gone } from './b'",
        "import * as b from './b'; let x: b.gone",
        "import * as b from './b'; <b.gone />",
        "import * as b from './b'; const { gone } = b",
        "import b = require('./b'); b['gone']",
        "const { gone: x } = require('./b')",
        "const b = require('./b'); function f() { b.gone() }",
        "require('./b').gone()",
        "const { gone } = await import('./b')",
        "(await import('./b')).gone()",
        "let x: import('./b').gone",
    ],
)
def test_every_way_to_take_a_name_is_checked(use):
    assert broken({"a.tsx": use, "b.ts": "export const gone = 1"}) == {}
    assert broken({"a.tsx": use, "b.ts": "export const kept = 1"}) == {"gone from ./b": "missing_name"}


@pytest.mark.parametrize(
    "exports",
    [
        "export * from 'react'",
        "export = f()",
        "module.exports = f()",
        "for (const key of keys) exports[key] = 1",
        "mixin(exports)",
        "module.exports = { ...rest }",
        "module.exports = { [key]: 1 }",
        "const api = {}; fill(api); module.exports = api",
        "class A extends B {}; module.exports = A",
        "define(function () { return {} })",
        "// @generated\nexport * from './other'",
    ],
)
def test_exports_that_are_computed_are_unknown(exports):
    links = graph(PACKAGE | {"a.ts": "import { x } from './b'", "b.ts": exports}).links("a.ts")
    assert {link.status for link in links if link.symbol} <= {"unknown"}
    assert links[0].targets == ("b.ts",)


@pytest.mark.parametrize(
    "use",
    [
        "import * as b from './b'; function f(b) { b.x() }",
        "import * as b from './b'; list.map(b => b.x()); { const { b } = o; b.x() }; o.b.x()",
        "function f() { const b = require('./b') }; function g() { b.x() }",
        "let b = require('./b'); b = other; b.x()",
        "const b = require('./b'); b.x = f; b.x()",
        "const { x = 1 } = require('./b')",
        "import('./b').then(f)",
        "import { X } from './b'; declare module './b' { interface X {} }",
    ],
)
def test_what_only_looks_like_a_missing_name(use):
    assert broken({"a.ts": use, "b.ts": "export const kept = 1"}) == {}


def test_a_mock_or_an_augmentation_excuses_only_its_own_names():
    files = {
        "a.test.ts": "import { spy } from './b'; jest.mock('./b')",
        "more.d.ts": "declare module './b' { interface Added {} }",
        "a.ts": "import { Added, gone } from './b'",
        "b.ts": "export const kept = 1",
    }
    assert broken(files) == {"gone from ./b": "missing_name"}


def test_a_generated_module_can_export_only_what_it_mentions():
    files = {"a.js": "import { made, gone } from './b'", "b.js": "// @generated\nexport const made = 1"}
    assert broken(files) == {"gone from ./b": "missing_name"}


def test_default_exports():
    use = {"a.ts": "import x from './b'"}
    assert broken(use | {"b.ts": "export * from './c'", "c.ts": "export default 1"}) == {
        "default from ./b": "missing_name"
    }
    assert broken(use | {"b.js": "exports.a = 1"}) == broken(use | {"b.ts": "export default class {}"}) == {}


def test_a_declaration_file_offers_what_it_does_not_mark():
    assert broken({"a.ts": "import { A } from './b'", "b.d.ts": "interface A {}; export const b: A"}) == {}


def test_reading_an_absent_property_may_be_a_test_for_it():
    assert broken({"a.js": "if (require('./b').x) {}", "b.js": "exports.y = 1"}) == {"x from ./b": "missing_name?"}


def test_an_export_list_needs_its_declarations():
    source = "import { a } from 'fs'; function b() {}; if (x) { var c }; export { a, b, c, d }"
    assert broken({"a.js": source}) == {"export d": "missing_name"}


@pytest.mark.parametrize(
    ("path", "source", "manifest", "expected"),
    [
        ("a.ts", "import type { T } from 'x'", "", "undeclared?"),
        ("a.ts", "import { type T, f } from 'x'", "", "undeclared"),
        ("a.stories.tsx", "import 'x'", ', "devDependencies": {}', "undeclared?"),
        ("a.test.ts", "import 'x'", "", "undeclared?"),
        ("a.test.ts", "import 'x'", ', "devDependencies": {}', "undeclared"),
        ("a.d.ts", "import './x'", "", "missing_module?"),
    ],
)
def test_what_never_runs_or_runs_under_another_package_s_tools_is_doubtful(path, source, manifest, expected):
    assert list(broken({path: source, "package.json": f'{{"name": "a"{manifest}}}'}).values()) == [expected]


def test_a_gap_in_the_grammar_does_not_open_a_barrel_to_every_name():
    overloads = "export interface F extends G {\n  <T>(a: T): T\n  <T>(a: T, b: T): T\n}\n"
    files = {
        "a.ts": f"import {{ gone }} from './all'\n{overloads}export const x = a b <, y = 2\nexport function* z() {{}}",
        "all.ts": "export * from './a'",
        "use.ts": "import { F, x, y, z } from './all'",
    }
    assert broken(files) == {"gone from ./all": "missing_name"}


def test_an_export_list_with_reserved_words_is_still_complete():
    files = {"a.js": "const a = 1\nexport {\n  a as true,\n  a as null,\n  a as if\n}", "b.js": "export {}"}
    use = "import * as a from './a.js'; a.true(); a.null(); a.if(); a.gone()"
    assert broken(files | {"b.js": use}) == {"gone from ./a.js": "missing_name"}
