//! Edits keep a module's lists and orders right.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{Context, Form, Module, OpId, OpState, parse, print, verify};

#[test]
fn random_edits_agree_with_a_plain_list() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut module = Module::new(&Context::new());
    let (body, name, ty) = (module.body(), module.name("x.op"), module.index_type());
    let mut expected: Vec<OpId> = vec![module.append(body, OpState::new(name).results([ty]))];
    for _ in 0..5_000 {
        // Crowding the start of the block uses up the gaps in its numbering.
        let at = random.usize(..expected.len().min(3));
        let (chosen, other) = (random.usize(..expected.len()), expected[at]);
        let value = module.results(other)[0];
        match random.u8(..5) {
            0 if chosen != at => module.replace(expected.remove(chosen), &[value]),
            1 if chosen > at => {
                module.move_after(expected[chosen], other);
                expected[at + 1..=chosen].rotate_right(1);
            }
            _ => expected
                .insert(at, module.insert_before(other, OpState::new(name).operands([value, value]).results([ty]))),
        }
    }
    assert_eq!(module.ops(body).collect_vec(), expected);
    assert!(expected.iter().tuple_windows().all(|(&a, &b)| module.is_before(a, b) && !module.is_before(b, a)));
    let counts = expected.iter().flat_map(|&op| module.operands(op)).counts();
    for value in expected.iter().map(|&op| module.results(op)[0]) {
        assert_eq!(module.uses(value).len(), counts.get(&value).copied().unwrap_or(0));
        assert!(module.uses(value).iter().all(|user| module.operands(user.op)[user.index as usize] == value));
    }
    assert_eq!(verify(&module), Ok(()));
}

#[test]
fn a_copy_uses_its_own_values_and_blocks() {
    let text = r#"%outer = "x.def"() : () -> i1
        "x.op"() ({
          "x.br"()[^next] : () -> ()
        ^last:
          "x.end"(%later, %outer) {note} : (i8, i1) -> ()
        ^next(%later: i8):
          "x.br"()[^last] : () -> ()
        }) : () -> ()"#;
    let mut module = parse(&Context::new(), text).unwrap();
    let (before, original) = (print(&module, Form::Generic), module.last_op(module.body()).unwrap());
    let copy = module.copy(original, &mut FxHashMap::default());
    module.move_before(copy, original);
    module.erase(original);
    assert_eq!(verify(&module), Ok(()));
    assert_eq!(print(&module, Form::Generic), before);
}
