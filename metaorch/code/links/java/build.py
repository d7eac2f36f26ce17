"""What the build may add to the classes that we can read: dependencies, generated sources, other JVM languages."""

import posixpath
import re

from metaorch.code.links.base import Project

_BUILD_FILES = ("pom.xml", ".gradle", ".gradle.kts", ".versions.toml")
_OTHER_LANGUAGES = (".kt", ".scala", ".groovy", ".clj", ".aj")
_SCHEMAS = re.compile(r"\.(?:proto|g4?|jjt?|j?flex|cup|avsc|avdl|thrift|xsd|wsdl|aidl|fbs|graphqls|jar|class)$")
_GENERATORS = re.compile(
    r"(?i)processor|generat|codegen|kapt|android|templat|lombok|immutables|auto.?value|dagger|mapstruct|querydsl"
    r"|jooq|modelgen|micronaut"
)
_MAVEN_GROUP = re.compile(r"<dependency>(?:(?!</dependency>).)*?<groupId>\s*([\w.-]+)", re.S)
_GRADLE_GROUP = re.compile(r"""["']([\w.-]+):[\w.$-]+[:"']|\bgroup\s*:\s*["']([\w.-]+)""")


class Build:
    def __init__(self, project: Project) -> None:
        scripts = [path for path in project.paths if path.endswith(_BUILD_FILES)]
        text = "\n".join((project.read(path) or b"").decode(errors="replace") for path in scripts)
        groups = {*_MAVEN_GROUP.findall(text), *map("".join, _GRADLE_GROUP.findall(text))}
        self._groups = tuple(f"{group}." for group in groups)
        foreign = [path for path in project.paths if path.endswith(_OTHER_LANGUAGES)]
        schemas = [path for path in project.paths if _SCHEMAS.search(path) and "wrapper" not in path]
        self._generates = not scripts or bool(foreign or schemas or _GENERATORS.search(text))
        self._foreign_folders = {f"/{posixpath.dirname(path)}" for path in foreign}
        templates = (path for path in project.paths if re.search(r"\.java[.-]\w+$", path))
        self._stems = {re.split(r"[.-]", posixpath.basename(path))[0] for path in (*foreign, *schemas, *templates)}

    def depends_on(self, name: str) -> bool:
        return f"{name}.".startswith(self._groups)

    def may_supply(self, package: str, name: str) -> bool:
        """Whether a file that is not Java looks like the source of this class."""
        folder = "/" + package.replace(".", "/")
        return name in self._stems or any(not package or each.endswith(folder) for each in self._foreign_folders)

    def is_sealed(self, package: str) -> bool:
        """Whether the package can hold nothing but the repository's own Java."""
        family = ".".join(package.split(".")[:2]) + "."
        return not self._generates and not any(group.startswith(family) for group in self._groups)
