import pytest

from tests.support.trees import broken, graph

ROOT = "src/main/java/com/acme"
CART = """public class Cart extends Base {
    public static final int LIMIT = 1;
    public static Cart open() { return null; }
    public Line first() { return null; }
    public void add(int count) {}
    public static class Line { public int price; }
    public enum State { OPEN }
}"""


def project(user, *, package="app", **others):
    files = {
        f"shop/{name}": text for name, text in ({"Cart": CART, "Base": "class Base { void pay() {} }"} | others).items()
    }
    files[f"{package}/User"] = user
    sources = {f"{ROOT}/{path}.java": f"package com.acme.{path.split('/')[0]};\n{text}" for path, text in files.items()}
    return {"pom.xml": "<project/>"} | sources


def imports(files, package="app"):
    return {path.rpartition("/")[2] for path in graph(files).imports(f"{ROOT}/{package}/User.java")}


def newly_broken(before, after):
    """What resolved in one tree and is broken in the other, which is what the gate reports of doubtful links."""
    old = graph(before)
    worked = {link.name for path in before for link in old.links(path) if link.status == "resolved"}
    return broken(after).keys() & worked


@pytest.mark.parametrize(
    ("package", "user"),
    [
        ("app", "import com.acme.shop.Cart; class User {}"),
        ("app", "import com.acme.shop.Cart.Line; class User {}"),
        ("app", "import com.acme.shop.*; class User { Cart cart; }"),
        ("app", "import com.acme.shop.Cart.*; class User { Line line; }"),
        ("app", "import static com.acme.shop.Cart.open; class User {}"),
        ("app", "import static com.acme.shop.Cart.*; class User { int n = LIMIT; }"),
        ("app", "class User { java.util.List<com.acme.shop.Cart.Line> lines; }"),
        ("app", "class User { int n = com.acme.shop.Cart.LIMIT; }"),
        ("shop", "class User { Object o = Cart.class; }"),
        ("shop", "class User { Runnable r = Cart::open; }"),
    ],
)
def test_a_class_is_an_edge_and_its_loss_is_seen(package, user):
    before = project(user, package=package)
    assert imports(before, package) == {"Cart.java"}
    assert not broken(before)
    assert newly_broken(before, project(user, package=package, Cart="class Basket {}"))


@pytest.mark.parametrize(
    "user",
    [
        "import com.acme.shop.*; class User {}",
        "import com.acme.shop.*; class User<Cart> { Cart cart; }",
        "import com.acme.shop.*; import org.other.Cart; class User { Cart cart; }",
        "import com.acme.shop.*; class User { class Cart {} Cart cart; }",
        "import com.acme.shop.*; class User { int f(String Cart) { return Cart.length(); } }",
    ],
)
def test_a_shadowed_or_unused_class_is_no_edge(user):
    assert not imports(project(user))


@pytest.mark.parametrize(
    ("body", "old", "name"),
    [
        ("Cart.open();", "open", "Cart.open()"),
        ("int n = Cart.LIMIT;", "LIMIT", "Cart.LIMIT"),
        ("Object o = Cart.State.OPEN;", "OPEN", "Cart.State.OPEN"),
        ("var cart = new Cart(); cart.add(1);", "add", "Cart.add(_)"),
        ("int n = carts[0].first().price;", "price", "Cart.Line.price"),
        ("new Cart() { void g() { add(1); } };", "add", "User.add(_)"),
        ("new Cart() { @Override public void add(int n) {} };", "add", "@Override User.add(_)"),
        ("Cart.open().add(1);", "int count", "Cart.add(_)"),
    ],
)
def test_a_lost_member_is_seen_through_declared_types(body, old, name):
    user = f"import com.acme.shop.Cart; class User {{ Cart[] carts; void f() {{ {body} }} }}"
    assert not broken(project(user))
    changed = CART.replace(old, "" if " " in old else "other")
    assert newly_broken(project(user), project(user, Cart=changed)) == {name}


@pytest.mark.parametrize(
    "cart",
    [
        "class Cart extends Base {}",
        "class Cart extends org.other.Payer {}",
        "import lombok.Data; @Data class Cart {}",
        "// @generated\nclass Cart {}",
        "class Cart { void ( { }",
    ],
)
def test_a_member_that_may_come_from_elsewhere_is_no_fault(cart):
    assert not broken(project("import com.acme.shop.Cart; class User { void f(Cart c) { c.pay(); } }", Cart=cart))


def test_a_missing_class_is_certain_only_if_nothing_else_could_supply_it():
    files = project("import com.acme.shop.Gone; import java.util.List; import org.other.Thing; class User {}")
    assert broken(files) == {"com.acme.shop.Gone": "missing_module"}
    assert graph(files).links(f"{ROOT}/app/User.java")[0].wanted == (f"{ROOT}/shop/Gone.java",)
    for extra in (
        {"src/main/proto/shop.proto": ""},
        {"build.gradle": "dependencies { annotationProcessor 'a.b:c:1' }"},
        {"pom.xml": "<dependency><groupId>com.acme</groupId></dependency>"},
    ):
        assert broken(files | extra) == {"com.acme.shop.Gone": "missing_module?"}
    assert not broken(files | {"src/main/kotlin/com/acme/shop/Things.kt": ""})


def test_packages_go_by_declaration_and_the_nearest_module_wins():
    files = {
        "one/A.java": "\ufeffpackage p;\r\nclass A { B b; C c; }",
        "one/B.java": "package p; class B {}",
        "two/B.java": "package p; class B {}",
        "two/elsewhere/Many.java": "package p; class Many {} class C {}",
    }
    assert graph(files).imports("one/A.java") == {"one/B.java", "two/elsewhere/Many.java"}


def test_a_class_may_give_way_to_the_jdks():
    user = "import java.util.*; class User { Optional o; Record r; }"
    before = project(user, package="shop", Optional="class Optional {}", Record="class Record {}")
    assert not newly_broken(before, project(user, package="shop"))


def test_inheritance_in_a_cycle_ends():
    files = project("class User extends Base { int n = gone; }", package="shop", Base="class Base extends User {}")
    assert imports(files, "shop") == {"Base.java"}


def test_a_class_that_implements_a_file_filter_can_still_lack_a_member():
    source = "import java.io.FileFilter; class A implements FileFilter { Object f() { accept(null); return GONE; } }"
    assert broken({"A.java": source}) == {"A.GONE": "missing_name?"}
