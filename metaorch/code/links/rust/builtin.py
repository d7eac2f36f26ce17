"""Names that the language and its standard library supply."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


CRATES = _words("std core alloc proc_macro test")
PRELUDE = _words("""
    bool char str f16 f32 f64 f128 i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize
    AsMut AsRef AsyncFn AsyncFnMut AsyncFnOnce Box Clone Copy Default DoubleEndedIterator Drop Eq Err
    ExactSizeIterator Extend Fn FnMut FnOnce From FromIterator Future Into IntoFuture IntoIterator Iterator None Ok
    Option Ord PartialEq PartialOrd Result Send Sized Some String Sync ToOwned ToString TryFrom TryInto Unpin Vec
    align_of align_of_val drop size_of size_of_val Debug Hash derive
""")
# Their input is ordinary expressions, and they define nothing.
EXPRESSION_MACROS = _words("""
    assert assert_eq assert_ne dbg debug_assert debug_assert_eq debug_assert_ne eprint eprintln format format_args
    matches panic print println todo try unimplemented unreachable vec write writeln
""")
# They define no name that their input does not spell out.
PLAIN_MACROS = EXPRESSION_MACROS | _words("""
    bitflags cfg cfg_if cfg_select column compile_error concat env file include_bytes include_str lazy_static line
    module_path option_env pin_project stringify thread_local
""")
# They can define any name at all.
WILD_MACROS = _words("include include_proto paste item concat_idents")
DERIVES = _words("Clone Copy Debug Default Deserialize Eq Error Hash Ord PartialEq PartialOrd Serialize")
ATTRIBUTES = _words("""
    allow bench cfg cfg_attr clippy cold deny deprecated derive doc error expect export_name forbid ignore inline link
    macro_export macro_use must_use no_mangle non_exhaustive path repr rustfmt serde should_panic target_feature test
    track_caller warn
""")
# What a type can get from a derive or a blanket impl.
TRAIT_MEMBERS = _words("""
    borrow borrow_mut clamp clone clone_from clone_into cmp default deserialize eq fmt from ge gt hash into le lt max
    min ne partial_cmp serialize source to_owned to_string try_from try_into type_id
""")
# Traits that add no members beyond those above and those that their impls spell out.
CLOSED_TRAITS = DERIVES - {"Error"} | _words("""
    Add AddAssign AsMut AsRef BitAnd BitOr BitXor Borrow Deref DerefMut Display Div Drop From FromIterator FromStr
    Index IndexMut Into IntoIterator Mul Neg Not Send Sub SubAssign Sync TryFrom Unpin
""")
# Traits whose further members are methods, which are called after a dot.
METHOD_TRAITS = _words("""
    BorrowMut BufRead DoubleEndedIterator Error ExactSizeIterator Extend FusedIterator Future Iterator LowerHex Read
    UpperHex Write
""")
