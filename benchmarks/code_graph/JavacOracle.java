import com.sun.source.tree.*;
import com.sun.source.util.*;
import java.util.*;
import javax.lang.model.element.*;
import javax.tools.*;

/** Prints, for each name that javac binds to another file: that user, the file, kind, name, span and namesakes. */
public class JavacOracle {
    public static void main(String[] files) throws Exception {
        JavaCompiler compiler = ToolProvider.getSystemJavaCompiler();
        var sources = compiler.getStandardFileManager(null, null, null).getJavaFileObjects(files);
        var task = (JavacTask) compiler.getTask(null, null, null, List.of("-proc:none", "-nowarn"), null, sources);
        Trees trees = Trees.instance(task);
        SourcePositions positions = trees.getSourcePositions();
        var units = task.parse();
        task.analyze();
        Set<String> lines = new TreeSet<>();
        Map<Element, Optional<TreePath>> homes = new HashMap<>();
        for (CompilationUnitTree unit : units) {
            new TreePathScanner<Void, Void>() {
                @Override
                public Void scan(Tree tree, Void nothing) {
                    boolean named = tree instanceof IdentifierTree || tree instanceof MemberSelectTree
                        || tree instanceof MemberReferenceTree;
                    // A tree with no end was made by the compiler.
                    if (named && positions.getEndPosition(unit, tree) >= 0) {
                        Element element = trees.getElement(new TreePath(getCurrentPath(), tree));
                        if (element != null && !(element instanceof PackageElement)) {
                            homes.computeIfAbsent(element, each -> Optional.ofNullable(trees.getPath(each)))
                                .filter(home -> home.getCompilationUnit() != unit)
                                .ifPresent(home -> note(element, home));
                        }
                    }
                    return super.scan(tree, nothing);
                }

                void note(Element element, TreePath home) {
                    CompilationUnitTree other = home.getCompilationUnit();
                    lines.add(String.join("\t", unit.getSourceFile().getName(), other.getSourceFile().getName(),
                        element instanceof TypeElement ? "TYPE" : element.getKind().name(), element.getSimpleName(),
                        "" + positions.getStartPosition(other, home.getLeaf()),
                        "" + positions.getEndPosition(other, home.getLeaf()), namesakes(element)));
                }

                String namesakes(Element element) {
                    Element owner = element.getEnclosingElement();
                    for (var above : owner instanceof TypeElement ? task.getTypes().directSupertypes(owner.asType())
                            : List.<javax.lang.model.type.TypeMirror>of()) {
                        var type = (TypeElement) task.getTypes().asElement(above);
                        if (count(task.getElements().getAllMembers(type), element) > 0) return "inherited";
                    }
                    return count(owner.getEnclosedElements(), element) > 1 ? "overloaded" : "none";
                }

                long count(List<? extends Element> members, Element like) {
                    return members.stream().filter(each -> each.getSimpleName().equals(like.getSimpleName())).count();
                }
            }.scan(new TreePath(unit), null);
        }
        lines.forEach(System.out::println);
    }
}
