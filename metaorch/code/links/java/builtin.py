"""Names that the JDK supplies."""

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


ROOTS = ("java.", "javax.", "jdk.", "sun.", "com.sun.", "org.w3c.dom.", "org.xml.sax.", "org.ietf.jgss.")
_LANG = _words("""
    Appendable AutoCloseable Boolean Byte CharSequence Character Class ClassLoader ClassValue Cloneable Comparable
    Deprecated Double Enum Error Exception Float FunctionalInterface IO InheritableThreadLocal Integer Iterable Long
    Math Module ModuleLayer Number Object Override Package Process ProcessBuilder ProcessHandle Readable Record
    Runnable Runtime RuntimePermission SafeVarargs ScopedValue SecurityManager Short StackTraceElement StackWalker
    StrictMath String StringBuffer StringBuilder SuppressWarnings System Thread ThreadDeath ThreadGroup ThreadLocal
    Throwable Void
""")
_LANG_THROWABLES = re.compile(
    r"(?:AbstractMethod|Arithmetic|Array\w+|Assertion|Class[A-Z]\w+|CloneNotSupported|Illegal\w+|IndexOutOfBounds"
    r"|ExceptionInInitializer|IncompatibleClassChange|Instantiation|Internal|Interrupted|Linkage|Match"
    r"|NegativeArraySize|NoClassDefFound|NoSuchField|NoSuchMethod|NullPointer|NumberFormat|OutOfMemory"
    r"|ReflectiveOperation|Runtime|Security|StackOverflow|StringIndexOutOfBounds|TypeNotPresent|Unknown"
    r"|UnsatisfiedLink|Unsupported(?:Operation|ClassVersion)|Verify|VirtualMachine)(?:Exception|Error)"
)
OBJECT = _words("clone( equals( finalize( getClass( hashCode( notify( notifyAll( toString( wait(")
_THROWABLE = _words("""
    addSuppressed( fillInStackTrace( getCause( getLocalizedMessage( getMessage( getStackTrace( getSuppressed(
    initCause( printStackTrace( setStackTrace(
""")
_INPUT = _words("""
    available( close( in lock mark( markSupported( nullInputStream( nullReader( read( readAllBytes( readAllAsString(
    readAllLines( readNBytes( ready( reset( skip( skipNBytes( transferTo(
""")
_OUTPUT = _words("append( close( flush( lock nullOutputStream( nullWriter( out write(")
_VISITOR = _words("postVisitDirectory( preVisitDirectory( visitFile( visitFileFailed(")
# Common supertypes whose members are few enough to list. Any other outside type may have any member.
SUPERTYPES = {
    **dict.fromkeys(("Object", "Record", "Serializable", "Cloneable", "RandomAccess"), frozenset[str]()),
    **dict.fromkeys(("Throwable", "Exception", "Error", "RuntimeException", "IOException"), _THROWABLE),
    **dict.fromkeys(("IllegalArgumentException", "IllegalStateException"), _THROWABLE),
    **dict.fromkeys(("AutoCloseable", "Closeable"), _words("close(")),
    **dict.fromkeys(("InputStream", "FilterInputStream", "Reader", "FilterReader"), _INPUT),
    **dict.fromkeys(("OutputStream", "FilterOutputStream", "Writer", "FilterWriter"), _OUTPUT),
    **dict.fromkeys(("FileVisitor", "SimpleFileVisitor"), _VISITOR),
    **dict.fromkeys(("Function", "BiFunction"), _words("andThen( apply( compose( identity(")),
    **dict.fromkeys(("Consumer", "BiConsumer"), _words("accept( andThen(")),
    **dict.fromkeys(("FileFilter", "FilenameFilter"), _words("accept(")),
    "PathMatcher": _words("matches("),
    "Predicate": _words("and( isEqual( negate( not( or( test("),
    "Supplier": _words("get("),
    "Annotation": _words("annotationType("),
    "Callable": _words("call("),
    "Comparable": _words("compareTo("),
    "Enum": _words("compareTo( describeConstable( getDeclaringClass( name( ordinal( valueOf("),
    "Flushable": _words("flush("),
    "Iterable": _words("forEach( iterator( spliterator("),
    "Iterator": _words("forEachRemaining( hasNext( next( remove("),
    "Runnable": _words("run("),
}


def in_lang(name: str) -> bool:
    return name in _LANG or bool(_LANG_THROWABLES.fullmatch(name))
