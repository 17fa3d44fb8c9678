//! A module that is large enough to be read and verified on several threads gives what a small one does.

use ompir::ir::Origin;
use ompir::llvm_text;
use ompir_test_support::{Outcome, Trial, trial};

const FUNCTIONS: usize = 3000;
const LINES_OF_FUNCTION: usize = 7;

pub(crate) fn trials() -> Vec<Trial> {
    vec![
        trial("every body is read, whatever it needs", &[], every_body),
        trial("the first syntax error is reported", &[], || {
            first_error("  %sum = add i32 %x, %nothing")
        }),
        trial("the first invalid body is reported", &[], || {
            first_error("  %sum = add i32 %x, %sum")
        }),
    ]
}

/// Every seventh function makes a metadata node, which no thread may do while others read.
fn function(number: usize) -> String {
    let note = if number.is_multiple_of(7) {
        format!(", !note !{{i32 {number}}}")
    } else {
        String::new()
    };
    format!(
        "define i32 @f{number}(i32 %x, ptr %p) {{
  %sum = add i32 %x, {number}
  %old = load i32, ptr %p, align 4{note}
  %new{number} = mul i32 %old, %sum ; a stray }} or \" in a comment
  store i32 %new{number}, ptr %p, align 4
  ret i32 %old
}}
"
    )
}

fn reprint(text: &str) -> Outcome<String> {
    Ok(llvm_text::emit(
        &ompir::read(text)?.finish()?,
        &Default::default(),
    )?)
}

fn every_body() -> Outcome {
    let whole = reprint(&(0..FUNCTIONS).map(function).collect::<String>())?;
    // The numbers of metadata nodes depend on the rest of the module.
    let code = |text: &str| -> Vec<String> {
        let is_code = |line: &&str| line.starts_with("define") || line.starts_with("  ");
        let unnumbered = |line: &str| line.split_inclusive("!note").take(1).collect();
        text.lines().filter(is_code).map(unnumbered).collect()
    };
    let mut expected = Vec::new();
    for number in 0..FUNCTIONS {
        expected.extend(code(&reprint(&function(number))?));
    }
    assert_eq!(expected.len(), FUNCTIONS * (LINES_OF_FUNCTION - 1));
    assert!(
        code(&whole) == expected,
        "the functions differ from those read alone"
    );
    let mut noted: Vec<usize> = whole
        .lines()
        .filter_map(|line| {
            line.split_once(" = !{i32 ")?
                .1
                .strip_suffix('}')?
                .parse()
                .ok()
        })
        .collect();
    noted.sort_unstable();
    assert_eq!(noted, Vec::from_iter((0..FUNCTIONS).step_by(7)));
    Ok(())
}

fn first_error(wrong_line: &str) -> Outcome {
    let first = FUNCTIONS / 2;
    let spoil = |number| match number < first {
        true => function(number),
        false => function(number).replace(&format!("  %sum = add i32 %x, {number}"), wrong_line),
    };
    let text: String = (0..FUNCTIONS).map(spoil).collect();
    let error = ompir::read(&text)
        .and_then(ompir::Module::finish)
        .err()
        .ok_or("it was accepted")?;
    assert_eq!(error.function(), Some(format!("f{first}").as_str()));
    assert!(
        matches!(error.origin(), Origin::Text { line, .. } if line as usize == first * LINES_OF_FUNCTION + 2),
        "{error}"
    );
    Ok(())
}
