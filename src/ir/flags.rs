//! The sets of flags on `arith`'s operations, and the one way to write each.

use itertools::Itertools;

/// A property that is written as `keyword<flag, flag>`.
pub struct Flags {
    pub key: &'static str,
    pub keyword: &'static str,
    /// `none`, then the single flags, then any that stands for them all.
    pub names: &'static [&'static str],
    separator: &'static str,
}

pub const FLAGS: [Flags; 2] = [
    Flags { key: "overflowFlags", keyword: "overflow", names: &["none", "nsw", "nuw"], separator: ", " },
    Flags {
        key: "fastmath",
        keyword: "fastmath",
        names: &["none", "reassoc", "nnan", "ninf", "nsz", "arcp", "contract", "afn", "fast"],
        separator: ",",
    },
];

impl Flags {
    /// What stands between the brackets, if the text is that of such an attribute.
    pub fn list_in<'a>(&self, text: &'a str) -> Option<&'a str> {
        text.strip_prefix("arith.")?.strip_prefix(self.keyword)?.strip_prefix('<')?.strip_suffix('>')
    }

    /// The text of the attribute with this list.
    pub fn attribute(&self, list: &str) -> String {
        ["arith.", self.keyword, "<", list, ">"].concat()
    }

    /// The one way to write the flags whose positions pass a test.
    pub fn in_order(&self, is_given: impl Fn(usize) -> bool) -> String {
        let names = (1..self.names.len()).filter(|&index| is_given(index)).map(|index| self.names[index]).collect_vec();
        match names[..] {
            [] => "none".into(),
            // All seven of the single fast-math flags are `fast` too.
            [.., "fast"] | [_, _, _, _, _, _, _] => "fast".into(),
            _ => names.join(self.separator),
        }
    }
}

/// The one way to write an attribute that is a valid set of flags, so that equal sets are equal attributes.
pub fn canonical_flags(text: &str) -> Option<String> {
    let (flags, list) = FLAGS.iter().find_map(|flags| Some((flags, flags.list_in(text)?)))?;
    let position = |name: &str| flags.names.iter().position(|known| *known == name.trim());
    let given: Vec<usize> = list.split(',').map(position).collect::<Option<_>>()?;
    Some(flags.attribute(&flags.in_order(|index| given.contains(&index))))
}
