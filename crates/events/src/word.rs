//! Closed sets of words.

/// Declares an enum whose variants are fixed words, shown the same way in text and JSON.
///
/// The log stores a variant by its index, so a new word goes last.
#[macro_export]
macro_rules! words {
    ($(#[$($meta:tt)+])* $vis:vis enum $name:ident {
        $($(#[$variant_meta:meta])* $variant:ident = $word:literal,)+
    }) => {
        $(#[$($meta)+])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(::serde::Serialize, ::serde::Deserialize)]
        $vis enum $name {
            $($(#[$variant_meta])* #[serde(rename = $word)] $variant,)+
        }

        impl $name {
            /// Every value, in order.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// The word for this value.
            pub const fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }
        }

        impl ::std::fmt::Display for $name {
            fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        $crate::plain_facts!($name => (Words($crate::shape::Named {
            name: stringify!($name),
            about: concat!($($crate::doc_text!($($meta)+)),*),
            parts: &[$($word),+],
        })));
    };
}
