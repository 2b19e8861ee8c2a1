/// A struct literal for a `#[non_exhaustive]` type, which Rust refuses in our other crates as it
/// does in a game. Fields that are left out are the default's, or those of the `..base`.
#[macro_export]
macro_rules! literal {
    ($($name:ident)::+ { $($field:ident $(: $value:expr)?,)* ..$base:expr }) => {{
        let mut built: $($name)::+ = $base;
        $(built.$field = $crate::literal!(@value $field $($value)?);)*
        built
    }};
    ($($name:ident)::+ { $($field:ident $(: $value:expr)?),* $(,)? }) => {
        $crate::literal!($($name)::+ { $($field $(: $value)?,)* ..Default::default() })
    };
    (@value $field:ident) => { $field };
    (@value $field:ident $value:expr) => { $value };
}
