import pytest

from metaorch.code import syntax
from tests.support.trees import broken, graph

MANIFEST = '[package]\nname = "my-app"\nedition = "2021"\n[dependencies]\nserde = "1"\nmd-5 = "1"\n'


def crate(lib, **modules):
    files = {f"src/{name.replace('__', '/')}.rs": text for name, text in modules.items()}
    return {"Cargo.toml": MANIFEST, "src/lib.rs": lib} | files


def newly_broken(before, after):
    """What resolved in one tree and is broken in the other, which is what the gate reports of doubtful links."""
    old = graph(before)
    worked = {link.name for path in before for link in old.links(path) if link.status == "resolved"}
    return broken(after).keys() & worked


def test_mod_finds_files_where_rustc_does():
    files = crate(
        'mod a; mod b; #[path = "x/y.rs"] mod c; mod inline { mod deep; }\n'
        'cfg_if! { if #[cfg(unix)] { mod unix; } else { mod r#type; } }\n#[cfg_attr(x, path = "w.rs")] mod d;',
        a='mod child; #[path = "beside.rs"] mod other;',
        b__mod="mod child;",
        x__y="mod z;",
        **dict.fromkeys(("a__child", "beside", "b__child", "x__z", "inline__deep", "unix", "type", "w", "d"), ""),
    )
    tree = graph(files)
    expected = ("a", "b/mod", "x/y", "inline/deep", "unix", "type", "w", "d")
    assert tree.imports("src/lib.rs") == {f"src/{name}.rs" for name in expected}
    assert tree.imports("src/a.rs") == {"src/a/child.rs", "src/beside.rs"}
    assert tree.imports("src/b/mod.rs") == {"src/b/child.rs"}
    assert tree.imports("src/x/y.rs") == {"src/x/z.rs"}
    assert not broken(files)


def test_a_missing_module_names_the_files_that_would_do():
    [link] = graph(crate("\nmod gone;")).links("src/lib.rs")
    assert (link.line, link.status, link.wanted) == (2, "missing_module", ("src/gone.rs", "src/gone/mod.rs"))
    assert broken(crate("#[cfg(windows)] mod gone;")) == {"mod gone": "missing_module?"}
    assert not broken(crate("mod gone;") | {".gitignore": "/src/gone.rs\n"})


@pytest.mark.parametrize(
    "user",
    [
        "use crate::a::Thing;",
        "use super::{a::{self, Thing as T}};",
        "use crate::Thing;",
        "use crate::all::Thing;",
        "use crate::a::*; fn f(_: Thing) {}",
        "fn f() { crate::a::Thing::new(); }",
        "use crate::a; fn f() { assert!(a::Thing::new().ok); }",
        "macro_rules! m { () => { $crate::a::Thing } }",
    ],
)
def test_a_name_leads_to_its_definition_and_its_loss_is_seen(user):
    lib = "mod a; mod b; pub use a::*; mod all { pub use super::a::*; }"
    before = crate(lib, a="pub struct Thing { pub ok: bool } impl Thing { pub fn new() -> Self { todo!() } }", b=user)
    assert "src/a.rs" in graph(before).imports("src/b.rs")
    assert not broken(before)
    assert newly_broken(before, before | {"src/a.rs": "pub struct Other;"})


@pytest.mark.parametrize(
    "provider",
    [
        "make!(Thing);",
        "macro_rules! make { () => { pub struct Thing; } } make!();",
        "macro_rules! make { ($a:ident) => { paste::paste! { pub struct [<$a g>]; } } } make!(Thin);",
        'include!(concat!(env!("OUT_DIR"), "/a.rs"));',
        "pub use serde::*;",
        "#[project(name = Thing)] pub struct Other;",
        "pub enum E { Thing } pub use E::*;",
        "// @generated\npub struct Thing;",
        "pub struct Other { !! Thing",
    ],
)
def test_a_name_that_may_come_from_elsewhere_is_no_fault(provider):
    files = crate("mod a; use a::Thing;", a=provider)
    assert "a::Thing" not in broken(files)


def test_a_private_glob_supplies_only_the_modules_inside():
    files = crate("mod a; use a::Thing;", a="use serde::*; mod inner { use super::Thing; }")
    assert broken(files) == {"a::Thing": "missing_name"}


def test_a_module_and_a_function_share_a_name():
    files = crate("mod parse; pub use parse::parse; use parse::gone;", parse="pub fn parse() {}")
    assert broken(files) == {"parse::gone": "missing_name"}


def test_globs_that_form_a_cycle():
    files = crate("mod a; mod b; use a::{B, C};", a="pub use crate::b::*;", b="pub use crate::a::*; pub struct B;")
    assert broken(files) == {"a::C": "missing_name"}


def test_crates_must_be_declared():
    lib = "use std::fmt; use serde::Serialize; use md5::Md5; use rand::Rng;\n"
    lib += "fn f<T: Default>() { serde_json::to_string(u8::MAX); T::default(); fmt::format(); }"
    assert broken(crate(lib)) == {"rand::Rng": "undeclared", "serde_json::to_string": "undeclared"}
    assert not broken({"src/lib.rs": lib})
    assert not broken(crate(lib) | {"Cargo.toml": "[package"})


def test_workspaces_and_the_packages_own_library():
    files = {
        "Cargo.toml": '\ufeff[workspace]\r\n[workspace.dependencies]\r\nbase-kit = { path = "kit" }\r\n',
        "kit/Cargo.toml": '[package]\nname = "base-kit"\n[lib]\nname = "kit"\npath = "root.rs"\n',
        "kit/root.rs": "mod a; pub fn f() {}",
        "kit/a.rs": "use f; fn g() { ::f() }",
        "app/Cargo.toml": MANIFEST + "base-kit.workspace = true\n",
        "app/src/lib.rs": "pub use kit::{f, gone};",
        "app/tests/t.rs": "mod common; use my_app::f;",
        "app/tests/common/mod.rs": "use crate::f;",
    }
    assert broken(files) == {"kit::gone": "missing_name"}
    assert graph(files).imports("kit/a.rs") == {"kit/root.rs"}
    assert graph(files).imports("app/tests/t.rs") == {"app/tests/common/mod.rs", "app/src/lib.rs", "kit/root.rs"}


def test_a_file_that_no_mod_reaches_has_edges_and_no_faults():
    files = crate("mod a;", a="pub fn f() {}", new="use crate::a::{f, gone};")
    assert graph(files).imports("src/new.rs") == {"src/a.rs"}
    assert not broken(files)


SHOP = "pub struct Cart { pub total: u8 } impl Cart { pub fn open() -> Option<Self> { None } pub fn pay(&self) {} }"


@pytest.mark.parametrize(
    ("use", "old", "name"),
    [
        ("fn f() { Cart::open(); }", "open", "Cart::open"),
        ("fn f(cart: &Cart) { cart.pay(); }", "pay", "Cart.pay()"),
        ("fn f() { let cart = Cart::open().unwrap(); cart.total; }", "total", "Cart.total"),
        ("fn f() { Cart { total: 1 }; }", "total", "Cart.total"),
        ("impl Cart { fn f(&self) { self.pay() } }", "pay", "Cart.pay()"),
        ("fn f(cart: Cart) { let Cart { total } = cart; }", "total", "Cart.total"),
        ("fn f(total: u8) { Cart { total }; }", "total", "Cart.total"),
        ("fn f() { match Cart::open() { Some(cart) => cart.pay(), _ => {} } }", "pay", "Cart.pay()"),
        ("struct Held(pub Box<Cart>); fn f(held: Held) { held.0.pay() }", "pay", "Cart.pay()"),
    ],
)
def test_a_lost_member_is_seen_through_declared_types(use, old, name):
    before = crate(f"mod shop; use shop::Cart; {use}", shop=SHOP)
    assert newly_broken(before, before | {"src/shop.rs": SHOP.replace(old, "other")}) == {name}


@pytest.mark.parametrize(
    "instead",
    [
        "impl std::ops::Deref for Cart {}",
        "impl serde::Pays for Cart {}",
        "pub trait Pays { fn pay(&self) {} } impl Pays for Cart {}",
        "impl Cart { methods!(); }",
        "payable!(Cart, pay);",
    ],
)
def test_a_member_may_move_to_a_trait_or_a_macro(instead):
    before = crate("mod shop; fn f(cart: shop::Cart) { cart.pay(); }", shop=SHOP)
    assert not newly_broken(before, before | {"src/shop.rs": SHOP.replace("pay", "other") + instead})


def test_an_impl_is_checked_against_its_trait():
    before = crate("mod a; impl a::Pays for u8 { fn pay() {} }", a="pub trait Pays { fn pay(); }")
    assert newly_broken(before, before | {"src/a.rs": "pub trait Pays { fn settle(); }"}) == {"Pays::pay"}


def test_a_shadowed_variable_loses_its_type():
    body = "for cart in all() { cart.a(); } all(|cart| cart.b()); if let Some(cart) = cart.pay() { cart.c(); }"
    files = crate(f"mod shop; fn all() {{}} fn f(cart: shop::Cart) {{ {body} cart.d(); }}", shop=SHOP)
    assert broken(files) == {"Cart.d()": "missing_name?"}


def test_a_macro_is_an_edge_to_its_definition():
    before = crate("#[macro_use] mod m; mod a;", m="macro_rules! shout { () => {} }", a="fn f() { shout!(); }")
    assert graph(before).imports("src/a.rs") == {"src/m.rs"}
    assert newly_broken(before, before | {"src/m.rs": ""})


def test_a_macro_may_wrap_its_input_in_a_module():
    tests = "struct Key; lib::for_each! { use super::{Key, Gone}; fn t() { super::Key::new(); } }"
    assert [name for name in broken(crate("mod a;", a=tests)) if "super" in name] == ["super::Gone"]


@pytest.mark.parametrize(
    ("target", "expected"), [("str", {"Id::GONE", "Id.gone"}), ("std::ops::RangeFull", {"Id::GONE"})]
)
def test_deref_lends_members_only_after_a_dot(target, expected):
    shop = f"pub struct Id {{}} impl std::ops::Deref for Id {{ type Target = {target}; }}"
    files = crate("mod shop; fn f(id: shop::Id) { shop::Id::GONE; id.gone; id.len(); }", shop=shop)
    assert set(broken(files)) == expected


def test_an_iterator_gains_methods_and_no_constructor():
    shop = "pub struct Items; impl Iterator for Items {}"
    files = crate("mod shop; fn f(items: shop::Items) { shop::Items::new(); items.count(); }", shop=shop)
    assert set(broken(files)) == {"Items::new"}


@pytest.mark.parametrize(
    ("attribute", "expected"),
    [("derive(Builder)", {"Id::Gone", "Id.gone"}), ("derive(Deref)", {"Id::Gone"}), ("rewrite", set())],
)
def test_a_derive_may_add_methods_but_no_field_or_variant(attribute, expected):
    user = "mod shop; fn f(id: shop::Id) { shop::Id::Gone; id.gone; id.len(); shop::Id::builder(); }"
    assert set(broken(crate(user, shop=f"#[{attribute}] pub struct Id {{}}"))) == expected


def test_a_macro_may_have_the_name_of_a_primitive_type():
    assert not syntax.problem("a.rs", b'fn f() { g(str![["x"]], u8!(1)); }')
