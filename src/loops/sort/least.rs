//! The few least elements of a row, in one pass.
//!
//! An element is a candidate if its key is below a threshold: the greatest among as many earlier elements as are
//! wanted. Whenever the candidates fill their buffer they are sorted, the best stay, and the threshold falls.

use super::{Sorter, seldom};
use crate::base::{ScalarType, Size};
use crate::loops::{Access, Code, Condition, Lane, Op, Part, Type, Value};

/// The vectors that are passed over with one branch. Their elements are no more than the longest run.
const VECTORS: usize = 4;

impl Sorter<'_> {
    /// Finds the least `count`, which is positive, keeping about `room` candidates. It gives the buffer with them.
    pub fn least(&self, code: &mut Code, count: &Size, room: &Size) -> Size {
        let (length, [first, second]) = (&self.plan.length, &self.plan.buffers);
        self.read(code, &0.into(), count, first);
        let lowest = code.builder.bits(Type::new(self.key_lane(), 1), self.key_lane().sign_bit());
        let threshold = code.repeat(count, vec![lowest], |code, at, greatest| {
            let key = self.key_at(code, first, &at);
            vec![code.builder.apply(Op::Max, &[greatest[0], key])]
        });

        let start = [code.size(count), code.size(first), code.size(second), threshold[0]];
        let carried = code.builder.open_loop(&start);
        code.heed_stop();
        let [at, candidates, spare] = [0, 1, 2].map(|position| code.name(carried[position].current));
        let filter = Filter { sorter: self, candidates: &candidates, threshold: carried[3].current };
        let [at, held] = filter.scan(code, [&at, count], room, &spare);
        let [sorted, spare] = self.sort(code, &[candidates, spare], &held, &held);
        let threshold = self.key_at(code, &sorted, &(count - 1));
        let next = vec![code.size(&at), code.size(&sorted), code.size(&spare), threshold];
        let end = code.size(length);
        let has_more = code.builder.compare(Condition::Lt, next[0], end);
        let last = code.builder.close_loop(carried, next, has_more);
        code.name(last[1])
    }
}

/// Adds elements to the candidates.
struct Filter<'a> {
    sorter: &'a Sorter<'a>,
    candidates: &'a Size,
    threshold: Value,
}

impl Filter<'_> {
    /// Goes on until the row ends or there is no room. It takes and gives how many elements have been seen, and how
    /// many are held.
    fn scan(&self, code: &mut Code, progress: [&Size; 2], room: &Size, spare: &Size) -> [Size; 2] {
        let sorter = self.sorter;
        let lanes = code.builder.target().vector_bytes() / sorter.key_lane().bytes();
        let (length, step) = (&sorter.plan.length, (VECTORS * lanes) as i64);
        // The last step may hold more than there is room for, but a buffer has slack.
        let has_more = |code: &mut Code, state: &[Value]| {
            vec![length - step - code.name(state[0]), room - lanes as i64 - code.name(state[1])]
        };
        let start = progress.map(|size| code.size(size));
        let end = code.repeat_while(start.into(), has_more, |code, state| {
            let at = code.name(state[0]);
            let test = |vector| sorter.may_be_below(code, &(&at + (vector * lanes) as i64), lanes, self.threshold);
            let masks: Vec<Value> = (0..VECTORS).map(test).collect();
            let either = masks[1..].iter().fold(masks[0], |either, &mask| code.builder.apply(Op::Or, &[either, mask]));
            let is_worth_a_look = code.builder.op(Op::Any, Type::BOOL, &[either]);
            let held = seldom(code, is_worth_a_look, vec![state[1]], |code, held| {
                code.repeat(&(VECTORS as i64).into(), held, |code, done, held| {
                    self.offer_vector(code, &(done * lanes as i64 + &at), lanes, spare, held)
                })
            });
            vec![code.size(&(at + step)), held[0]]
        });
        let at = code.name(end[0]);
        let left = length - &at;
        let end = code.guarded(&[-&left + (step - 1)], end, |code, end| {
            let held = code.repeat(&left, vec![end[1]], |code, done, held| {
                let key = sorter.keys(code, &(&done + &at), 1);
                vec![self.offer(code, key, &(done + &at), held[0])]
            });
            vec![code.size(length), held[0]]
        });
        [0, 1].map(|position| code.name(end[position]))
    }

    /// Offers each element of a vector, if any is a candidate. Their keys wait in the `spare` buffer.
    fn offer_vector(&self, code: &mut Code, at: &Size, lanes: usize, spare: &Size, held: Vec<Value>) -> Vec<Value> {
        let lane = self.sorter.key_lane();
        let element = if lane == Lane::I32 { ScalarType::I32 } else { ScalarType::I64 };
        let set_aside = |code: &mut Code, at: &Size| Access {
            address: code.address(&(at * lane.bytes() as i64 + spare)),
            element,
            part: Part::All,
        };
        let (keys, threshold) = (self.sorter.keys(code, at, lanes), code.builder.splat(self.threshold, lanes));
        let are_below = code.builder.compare(Condition::Lt, keys, threshold);
        let is_any_below = code.builder.op(Op::Any, Type::BOOL, &[are_below]);
        seldom(code, is_any_below, held, |code, held| {
            let access = set_aside(code, &0.into());
            code.builder.store(keys, access);
            code.repeat(&(lanes as i64).into(), held, |code, done, held| {
                let access = set_aside(code, &done);
                let key = code.builder.load_here(Type::new(lane, 1), access);
                vec![self.offer(code, key, &(done + at), held[0])]
            })
        })
    }

    /// Puts an element after those that are `held`, and counts it if it is a candidate. No branch could be predicted.
    fn offer(&self, code: &mut Code, key: Value, at: &Size, held: Value) -> Value {
        let (item, end) = (self.sorter.items(code, key, at), code.name(held));
        self.sorter.store(code, &self.sorter.advance(self.candidates, &end), &item);
        let (is_below, one_more) = (code.builder.compare(Condition::Lt, key, self.threshold), code.size(&(end + 1)));
        code.builder.select(is_below, one_more, held)
    }
}
