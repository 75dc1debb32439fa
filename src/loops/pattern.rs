//! The patterns of shuffles.

use std::fmt;

/// Where each 32-bit word of a shuffle's result comes from. A word with no source may hold anything.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Pattern([u8; Pattern::WORDS]);

impl Pattern {
    /// The most words in a vector. Source `i` is word `i % WORDS` of operand `i / WORDS`.
    pub const WORDS: usize = 16;
    const ANY: u8 = u8::MAX;

    /// A pattern from the sources of the first few words.
    pub fn new(sources: impl IntoIterator<Item = Option<usize>>) -> Pattern {
        let mut words = [Self::ANY; Self::WORDS];
        for (word, source) in words.iter_mut().zip(sources) {
            *word = source.map_or(Self::ANY, |source| source as u8);
        }
        Pattern(words)
    }

    /// The source of one word.
    pub fn source(self, word: usize) -> Option<usize> {
        Some(self.0[word]).filter(|&source| source != Self::ANY).map(usize::from)
    }

    /// Each word that has a source, with that source.
    pub fn picks(self) -> impl Iterator<Item = (usize, usize)> {
        (0..Self::WORDS).filter_map(move |word| Some((word, self.source(word)?)))
    }

    /// The pattern with each source changed.
    pub fn map(self, change: impl Fn(usize) -> Option<usize>) -> Pattern {
        Pattern::new((0..Self::WORDS).map(|word| self.source(word).and_then(&change)))
    }

    /// The pattern that does the same with the operands exchanged.
    pub fn commuted(self) -> Pattern {
        self.map(|source| Some(source ^ Self::WORDS))
    }

    /// Whether each word that has a source has the one that a rule gives.
    pub fn follows(self, rule: impl Fn(usize) -> usize) -> bool {
        self.picks().all(|(word, source)| source == rule(word))
    }
}

impl fmt::Debug for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let end = self.picks().last().map_or(0, |(word, _)| word + 1);
        for word in 0..end {
            let gap = if word == 0 { "" } else { " " };
            match self.source(word) {
                Some(source) => write!(f, "{gap}{}{}", ["a", "b"][source / Self::WORDS], source % Self::WORDS)?,
                None => write!(f, "{gap}_")?,
            }
        }
        Ok(())
    }
}
