//! Runs a nest's [`Companion`] on the elements of one step of its innermost loop.

use super::analysis::Analysis;
use super::code::Code;
use super::tile::Tile;
use crate::schedule::plan::{Companion, Span};

impl Tile<'_> {
    /// Runs the companion, if there is one, on the rows and columns that this tile is at.
    pub fn run_companion(&self, code: &mut Code) {
        let host = self.analysis.nest;
        let Some(Companion { nest, rows }) = host.companion.as_deref().filter(|_| !self.is_rerun) else { return };
        let (Some(along), Some(across)) = (host.tile.vector, nest.tile.vector) else {
            unreachable!("both have vectors")
        };
        let mut nest = nest.clone();

        let columns = &self.cursors[along];
        let last_vector = self.analysis.moved(0, along, columns.count - 1);
        let length = self.active_lanes(last_vector) + ((columns.count - 1) * host.tile.lanes) as i64;
        let most = ((columns.count * host.tile.lanes) as i64).into();
        nest.spans[across] = Some(Span { most, ..Span::new(columns.start.clone(), length) });
        // A known number of rows needs no loop.
        let known = |span: &mut Span| *span = Span::new(span.lo.clone(), (self.cursors[*rows].count as i64).into());
        nest.spans.last_mut().into_iter().flatten().for_each(known);
        Analysis::new(&nest, self.analysis.target).emit(code);
    }
}
